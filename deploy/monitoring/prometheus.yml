global:
  scrape_interval: 15s

scrape_configs:
  - job_name: tolka
    dns_sd_configs: # Every replica.
      - { names: [tolka], type: A, port: 8000 }
