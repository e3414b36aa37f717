# Machines that you already have. Each needs SSH, rsync, Python 3.11 or later (the same on all), and
# a folder that all of them mount, for the storage. Ray's ports must be on a network you trust.
# From the checkout's top folder: ray up docs/cluster-local.yaml
cluster_name: dialsweep

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
  dialsweep_storage: /shared/dialsweep
  dialsweep_resources: {CPU: 8, GPU: 1} # of each machine, for `init` and `check` with --cluster

auth:
  ssh_user: me
  ssh_private_key: ~/.ssh/id_ed25519 # Ray copies it to the head

file_mounts:
  ~/dialsweep/dialsweep: ./dialsweep
  ~/dialsweep/search_spaces: ./search_spaces
  ~/dialsweep/pyproject.toml: ./pyproject.toml
  ~/dialsweep/README.md: ./README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - test -x ~/dialsweep-venv/bin/pip || python3 -m venv ~/dialsweep-venv
  - grep -q dialsweep-venv ~/.bashrc || echo 'source ~/dialsweep-venv/bin/activate' >> ~/.bashrc
  - ~/dialsweep-venv/bin/pip install "$HOME/dialsweep[cluster]" ray==2.61.0 torch==2.13.0

# `ray stop` ends every Ray of this user on the machine, not only this cluster's. Ray's second
# autoscaler starts no worker on such machines, so this file takes the first.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 RAY_idle_worker_killing_time_threshold_ms=600000
    ray start --head --port=6379
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - RAY_idle_worker_killing_time_threshold_ms=600000 ray start --address=$RAY_HEAD_IP:6379
