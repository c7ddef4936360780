# Push the cpu and convert images to your registry, put their names below, then: kubectl apply -f deploy/kubernetes
apiVersion: v1
kind: ConfigMap
metadata:
  name: tolka-settings
data:
  TOLKA_LANGUAGES: "" # Such as "de,es", or "all". With none, the default model serves.
  TOLKA_GLOSSARY_STORE: none # Or a file on a volume that all pods share.
  TOLKA_MODEL_MEMORY: "2048" # MB. The container's limit must leave room for this, busy caches and one conversion.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tolka
spec:
  selector:
    matchLabels: &labels { app.kubernetes.io/name: tolka }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: *labels
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      enableServiceLinks: false # They would set TOLKA_PORT to the Service's address.
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 300 # Accepted requests are finished.
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: pull # Its image has PyTorch, which many of OPUS-MT's checkpoints need.
          image: registry.example/tolka-convert:0.5.0
          command: [sh, -c]
          args: ['for name in $(echo "$TOLKA_MODEL $TOLKA_LANGUAGES" | tr :, " "); do case $name in all | en) ;; *) tolka pull "$name" || exit ;; esac; done']
          envFrom: &settings # The secret is for any other setting, such as TOLKA_MODEL or TOLKA_RATE_STORAGE.
            - configMapRef: { name: tolka-settings }
            - secretRef: { name: tolka, optional: true }
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 12Gi } # Converting takes up to four times a checkpoint's size in float32.
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: &data
            - { name: data, mountPath: /data }
      containers:
        - name: tolka
          image: registry.example/tolka:0.5.0
          envFrom: *settings
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 5Gi } # There is a worker for each CPU.
          startupProbe: # With no model named, a new pod downloads and converts the default one.
            httpGet: { path: /health, port: http }
            periodSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: # Until the Service has stopped sending requests.
              exec: { command: [sleep, "10"] }
          securityContext: *restricted
          volumeMounts: *data
      volumes:
        - { name: data, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: tolka
spec:
  selector: { app.kubernetes.io/name: tolka }
  sessionAffinity: ClientIP # Only the pod that translated a file has it.
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  name: tolka-text # For clients that send no files. It spreads one client's connections over all pods.
spec:
  selector: { app.kubernetes.io/name: tolka }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tolka
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: tolka }
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 80 } # A busy replica batches better, so it has room beyond that.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tolka
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: tolka }
