# A head and up to eight GPU workers on AWS, for Ray's cluster launcher. From the repository's root:
#   .venv/bin/pip wheel --no-deps --wheel-dir dist . && .venv/bin/pip install boto3
#   .venv/bin/ray get-auth-token --generate
#   image=$(aws ssm get-parameter --region us-west-2 --query Parameter.Value --output text --name \
#     /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id)
#   sed "s/UBUNTU_24_04_IMAGE/$image/" deploy/ray-cluster.yaml > dist/cluster.yaml
#   .venv/bin/ray up dist/cluster.yaml
# Ray's default image is Ubuntu 18.04, whose C library is too old for torch. The image is looked up
# here, since the role that Ray gives the head may not read that parameter.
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
      ImageId: UBUNTU_24_04_IMAGE
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 150 }
  gpu-worker:
    min_workers: 1
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g5.xlarge
      ImageId: UBUNTU_24_04_IMAGE
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 150 }

file_mounts:
  ~/install/dist: dist
  ~/install/constraints.txt: constraints.txt
  ~/.ray/auth_token: ~/.ray/auth_token

initialization_commands: []
setup_commands:
  # Nodes must have the head's Python to the patch. One release of uv always fetches the same one.
  - test -x ~/.local/bin/uv || curl -LsSf https://astral.sh/uv/0.14.0/install.sh | sh
  - test -d ~/venv || ~/.local/bin/uv venv --managed-python --python 3.14 ~/venv
  - >-
    ~/.local/bin/uv pip install --python ~/venv --constraint ~/install/constraints.txt
    boto3 ~/install/dist/studyrun-0.5.0-py3-none-any.whl
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH RAY_AUTH_MODE=token' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
