apiVersion: apps/v1
kind: Deployment
metadata:
  name: raftmr-worker
spec:
  replicas: 3
  selector:
    matchLabels: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: worker }
    spec:
      automountServiceAccountToken: false
      # Otherwise a Service whose name starts with raftmr adds RAFTMR_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      # Time to finish the running tasks. Any that outlast it run again elsewhere.
      terminationGracePeriodSeconds: 600
      containers:
        - name: worker
          image: raftmr
          args: [worker, --json]
          envFrom:
            - secretRef: { name: raftmr-s3, optional: true }
          env:
            - name: RAFTMR_CLUSTER
              value: raftmr-0.raftmr:7100,raftmr-1.raftmr:7100,raftmr-2.raftmr:7100
            - name: RAFTMR_ADVERTISE
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            # Tasks get the cores and memory that the pod requests, however large the node is.
            - name: RAFTMR_CPUS
              valueFrom: { resourceFieldRef: { resource: requests.cpu } }
            - name: RAFTMR_MEMORY
              valueFrom: { resourceFieldRef: { resource: requests.memory } }
            - { name: RAFTMR_LISTEN, value: ":7200" }
            - { name: RAFTMR_METRICS, value: ":7201" }
            - { name: RAFTMR_DATA, value: /var/lib/raftmr/data }
            - { name: RAFTMR_CERTS, value: /etc/raftmr/certs }
          ports:
            - { name: shuffle, containerPort: 7200 }
            - { name: metrics, containerPort: 7201 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            # Each slot takes its job's --memory, and whatever the job's own code holds.
            # The node's own disk holds only the worker's log.
            requests: { cpu: 2, memory: 2Gi, ephemeral-storage: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /var/lib/raftmr }
            - { name: scratch, mountPath: /tmp, subPath: tmp }
            - { name: certs, mountPath: /etc/raftmr/certs, readOnly: true }
      volumes:
        # Map output, spills and temporary files. What is lost with the pod is made again.
        # This is a volume of its own, so that the worker sees it fill and stops taking tasks.
        # An emptyDir shows the node's free space, and the kubelet would evict the pod first.
        - name: scratch
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests: { storage: 50Gi }
        - name: certs
          secret: { secretName: raftmr-worker, defaultMode: 0440 }
