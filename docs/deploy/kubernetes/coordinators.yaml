apiVersion: v1
kind: Service
metadata:
  name: raftmr
spec:
  clusterIP: None
  # No coordinator is ready until the cluster has formed, and to form they must find each other.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: coordinator }
  ports:
    - { name: raftmr, port: 7100 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: raftmr
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: coordinator }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: raftmr
spec:
  serviceName: raftmr
  # Change this together with RAFTMR_PEERS.
  replicas: 3
  # The cluster forms only when all are up, so none may wait for another to be ready.
  podManagementPolicy: Parallel
  # In a rolling update, time for cached DNS answers to expire before the next one stops.
  minReadySeconds: 30
  selector:
    matchLabels: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: coordinator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: coordinator }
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
        fsGroupChangePolicy: OnRootMismatch
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: coordinator }
      containers:
        - name: coordinator
          image: raftmr
          args: [coordinator, --json]
          env:
            - name: RAFTMR_ID
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: RAFTMR_PEERS
              value: raftmr-0=raftmr-0.raftmr:7100,raftmr-1=raftmr-1.raftmr:7100,raftmr-2=raftmr-2.raftmr:7100
            - { name: RAFTMR_LISTEN, value: ":7100" }
            - { name: RAFTMR_METRICS, value: ":7101" }
            - { name: RAFTMR_DATA, value: /var/lib/raftmr/data }
            - { name: RAFTMR_CERTS, value: /etc/raftmr/certs }
          ports:
            - { name: raftmr, containerPort: 7100 }
            - { name: metrics, containerPort: 7101 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/raftmr }
            - { name: certs, mountPath: /etc/raftmr/certs, readOnly: true }
      volumes:
        - name: certs
          secret: { secretName: raftmr-coordinator, defaultMode: 0440 }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 4Gi }
