apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: tune
spec:
  entrypoint: >-
    python jobs/simulate.py ieee39-renewables --preset paper --operating-points 20000 &&
    python jobs/tune.py $DSA_STORAGE/ieee39-renewables-dataset
  clusterSelector: {ray.io/cluster: gridsa}
  submissionMode: HTTPMode
