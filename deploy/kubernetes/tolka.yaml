# Push the CPU image to your registry, put its name below, then: kubectl apply -f deploy/kubernetes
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
      containers:
        - name: tolka
          image: registry.example/tolka:0.4.0
          env:
            - { name: TOLKA_DOWNLOADS, value: /downloads }
          envFrom: # For any other setting, such as TOLKA_MODEL or TOLKA_RATE_STORAGE.
            - secretRef: { name: tolka, optional: true }
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { cpu: "2", memory: 2Gi } # There is a worker for each CPU. Converting a model takes the most memory.
          startupProbe: # A new pod downloads and converts its models.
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
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: downloads, mountPath: /downloads }
      volumes:
        - { name: data, emptyDir: {} }
        - { name: downloads, persistentVolumeClaim: { claimName: tolka-downloads } }
---
apiVersion: v1
kind: Service
metadata:
  name: tolka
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
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tolka-downloads
spec:
  accessModes: [ReadWriteMany] # Any replica may be asked for a file that another translated.
  resources:
    requests: { storage: 2Gi }
