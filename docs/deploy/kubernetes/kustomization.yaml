apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - coordinators.yaml
  - workers.yaml
  - client.yaml
images:
  # Set newName and newTag to where you pushed the image.
  - name: raftmr
    newName: raftmr
    newTag: latest
