# tsloom schedule laptop --cron "0 2 * * *" --time-zone UTC --format kubernetes
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tsloom-nightly
spec:
  schedule: 0 2 * * *
  timeZone: UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      backoffLimit: 0
      podFailurePolicy:
        rules:
        - action: Ignore
          onPodConditions:
          - type: DisruptionTarget
            status: 'True'
      template:
        metadata:
          labels:
            tsloom/submitter: 'true'
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
          - name: nightly
            image: tsloom:cpu
            command:
            - tsloom
            args:
            - nightly
            - laptop
            - --address
            - http://tsloom-head-svc:8265
            env:
            - name: TZ
              value: UTC
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef:
                  name: tsloom-ray
                  key: auth_token
            envFrom:
            - secretRef:
                name: tsloom-env
                optional: true
            resources:
              requests:
                cpu: 250m
                memory: 1Gi
              limits:
                memory: 2Gi
            securityContext:
              runAsNonRoot: true
              allowPrivilegeEscalation: false
