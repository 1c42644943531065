# The guidelines study on four GPU workers, for KubeRay 1.5.1 or later.
#   1. Build deploy/Dockerfile, push the image where the cluster can pull it, and name it below.
#   2. Make a volume claim named studyrun-results.
#   3. kubectl apply -f deploy/rayjob.yaml
# docs/clusters.md says how this file was checked. It has not been run.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: studyrun-guidelines
spec:
  entrypoint: studyrun-job run guidelines --out /results
  shutdownAfterJobFinishes: true
  # A new attempt gets a new cluster, and resumes from the record on the volume.
  backoffLimit: 3
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        disable-usage-stats: "true"
      template:
        spec:
          # The image's group, so that its user can write to the volume.
          securityContext: { fsGroup: 1000 }
          containers:
            - name: head
              image: &image studyrun:0.5.0
              resources:
                requests: { cpu: "2", memory: 8Gi }
                limits: { cpu: "2", memory: 8Gi }
              volumeMounts:
                - { name: results, mountPath: /results }
          volumes:
            - name: results
              persistentVolumeClaim:
                claimName: studyrun-results
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                resources:
                  requests: { cpu: "4", memory: 16Gi }
                  limits: { cpu: "4", memory: 16Gi, nvidia.com/gpu: "1" }
