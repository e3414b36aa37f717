# A small head that stays up, and spot GPU workers that come and go. docs/cluster.md has the set-up.
# Run `ray up cluster.yaml` from this folder: it installs this checkout on every node.
cluster_name: dialsweep
max_workers: 4
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false # or `ray down` would only stop the nodes, and their disks would cost
  dialsweep_storage: s3://dialsweep-{account} # docs/aws-setup.yaml makes this bucket

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # no trial runs here
    node_config:
      InstanceType: m6i.large
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: dialsweep-head} # docs/aws-setup.yaml makes both profiles
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, DeleteOnTermination: true}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1} # keep this true to the InstanceType
    node_config:
      InstanceType: g6.2xlarge # one L4 with 24 GB
      ImageId: *image
      IamInstanceProfile: {Name: dialsweep-worker}
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

# Only the package goes up: no data, no sweep and no secret that lies in the checkout.
file_mounts:
  ~/dialsweep/dialsweep: ./dialsweep
  ~/dialsweep/search_spaces: ./search_spaces
  ~/dialsweep/pyproject.toml: ./pyproject.toml
  ~/dialsweep/README.md: ./README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - >-
    test -x ~/venv/bin/pip || (until sudo apt-get update; do sleep 5; done &&
    sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv && python3 -m venv ~/venv)
  - grep -q venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc
  - ~/venv/bin/pip install "$HOME/dialsweep[cluster]" ray==2.61.0 torch==2.13.0
head_setup_commands: []

# The threshold keeps Ray Data's readers from one window of shards to the next.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_enable_autoscaler_v2=1 RAY_idle_worker_killing_time_threshold_ms=600000
    ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_idle_worker_killing_time_threshold_ms=600000
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
