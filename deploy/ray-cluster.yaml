# A head and up to eight GPU workers on AWS, for Ray's cluster launcher. From the repository's root:
#   python -m pip wheel --no-deps --wheel-dir dist . && ray get-auth-token --generate
#   ray up deploy/ray-cluster.yaml
# docs/clusters.md goes on from there. This file is checked against Ray's schema and has not been run.
cluster_name: studyrun
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # The head only runs the driver and keeps the results.
    resources: { CPU: 0 }
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 150 }
  gpu-worker:
    min_workers: 1
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g5.xlarge
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 150 }

file_mounts:
  ~/install/dist: dist
  ~/install/constraints.txt: constraints.txt
  ~/.ray/auth_token: ~/.ray/auth_token

initialization_commands: []
setup_commands:
  - test -d ~/venv || (python3 -m pip install uv && python3 -m uv venv --seed --python 3.11 ~/venv)
  - ~/venv/bin/pip install --constraint ~/install/constraints.txt boto3 ~/install/dist/studyrun-*.whl
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH RAY_AUTH_MODE=token' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
