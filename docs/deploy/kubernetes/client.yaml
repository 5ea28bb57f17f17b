# A place to type commands: a client must reach each coordinator by its name inside the cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: raftmr-client
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: client }
  template:
    metadata:
      labels: { app.kubernetes.io/name: raftmr, app.kubernetes.io/component: client }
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
      containers:
        - name: client
          image: raftmr
          command: [tini, --, sleep, infinity]
          workingDir: /tmp
          envFrom:
            - secretRef: { name: raftmr-s3, optional: true }
          env:
            - name: RAFTMR_CLUSTER
              value: raftmr-0.raftmr:7100,raftmr-1.raftmr:7100,raftmr-2.raftmr:7100
            - { name: RAFTMR_CERTS, value: /etc/raftmr/certs }
            - { name: RAFTMR_CACHE, value: /tmp/cache }
          resources:
            requests: { cpu: 10m, memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: certs, mountPath: /etc/raftmr/certs, readOnly: true }
      volumes:
        - { name: tmp, emptyDir: {} }
        - name: certs
          secret: { secretName: raftmr-client, defaultMode: 0440 }
