#!/usr/bin/env bash
# Follows the README from `init --cluster` to the export, with a real `ray up` of a head and a worker
# over sshd. On the way the client is killed and attaches again, and the worker is killed. A small
# sweep is also submitted as a Ray job. It all happens in private network, mount and PID namespaces,
# so it touches no other process and no network.
#
# Needs root, sshd, rsync, iproute2, and on the PATH this project with its `cluster` extra. It first
# fetches BERT-tiny. It hides /tmp, so neither the checkout nor Python may lie there.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)
export PYTHONPATH=$top
corpus=$top/dialsweep/quickstart
encoder=google/bert_uncased_L-2_H-128_A-2

if [[ ${1-} != --inside ]]; then
  dialsweep check "$corpus/quickstart.yaml" >/dev/null
  export HF_HOME=${HF_HOME:-$HOME/.cache/huggingface}
  work=$(mktemp -d -p /var/tmp)
  trap 'rm -rf "$work"' EXIT
  unshare --net --mount --pid --fork --kill-child --mount-proc bash "$0" --inside "$work"
  exit
fi

work=$2
cd "$work"
mount -t tmpfs none /tmp
mkdir -p /run/sshd laptop shared
ssh-keygen -q -t ed25519 -N '' -f key
ip link set lo up
ip link add bridge0 type bridge
ip address add 10.77.0.1/24 dev bridge0
ip link set bridge0 up
quiet="HF_HUB_OFFLINE=1 RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9"

# Each node has an address, a home, a /tmp and processes of its own. Only $work/shared is for both.
start_node() {
  local home=$work/$1 address=$2
  mkdir "$home"
  echo "export PATH=$PATH PYTHONPATH=$top HF_HOME=$HF_HOME $quiet" >"$home/.bashrc"
  sed "/^root:/s|:/root:|:$home:|" /etc/passwd >"$home/passwd"
  cat >"$home/sshd_config" <<EOF
HostKey $work/key
AuthorizedKeysFile $work/key.pub
StrictModes no
PidFile none
EOF
  unshare --net --mount --pid --fork --kill-child --mount-proc bash -c "
    mount -t tmpfs none /tmp && mount --bind $home/passwd /etc/passwd
    until ip link set $1 up 2>/dev/null; do sleep 0.1; done
    ip link set lo up && ip address add $address/24 dev $1 && ip route add default via 10.77.0.1
    /usr/sbin/sshd -D -f $home/sshd_config & wait" &
  node=$!
  until [[ $(readlink /proc/$node/ns/net) != $(readlink /proc/$$/ns/net) ]]; do sleep 0.1; done
  ip link add "to-$1" master bridge0 up type veth peer name "$1" netns $node
}
start_node head 10.77.0.2
start_node worker 10.77.0.3
worker=$node

# docs/cluster-local.yaml, with these nodes, one CPU each, and the Python that is already installed.
python - "$top" "$work" <<'EOF'
import sys, yaml
top, work = sys.argv[1:]
config = yaml.safe_load(open(f"{top}/docs/cluster-local.yaml"))
config["provider"] |= {"head_ip": "10.77.0.2", "worker_ips": ["10.77.0.3"]}
config["provider"] |= {"dialsweep_storage": f"{work}/shared", "dialsweep_resources": {"CPU": 1}}
config |= {"auth": {"ssh_user": "root", "ssh_private_key": f"{work}/key"}, "setup_commands": []}
config["file_mounts"] = {key: f"{top}/{path}" for key, path in config["file_mounts"].items()}
for key in ("head_start_ray_commands", "worker_start_ray_commands"):
    config[key][-1] += " --num-cpus=1 --object-store-memory=200000000"
yaml.safe_dump(config, open(f"{work}/laptop/cluster.yaml", "w"))
EOF

export HOME=$work/laptop DIALSWEEP_CACHE=$work/laptop/cache $quiet
export WANDB_API_KEY=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n') WANDB_BASE_URL=http://127.0.0.1:9
cd laptop

echo "== The README's commands. The sweep is cut to four trials:"
dialsweep init --data "$corpus/cinema.train.jsonl" --unlabeled "$corpus/restaurant.unlabeled.jsonl" \
  --target "$corpus/restaurant.dev.jsonl" --test "$corpus/restaurant.test.jsonl" \
  --hours 0.04 --cluster cluster.yaml --set model.encoder=$encoder --set sweep.trials=4
dialsweep check space.yaml --cluster cluster.yaml | tee check.log
grep -q "2 at a time on the cluster's 2 CPU cores" check.log
ray up --yes cluster.yaml >up.log 2>&1 || { cat up.log; exit 1; }

echo "== The quick start as a Ray job, with its text tokenised on the workers and streamed:"
job="dialsweep run quickstart.yaml --out $work/head/job --trials 1 --set sweep.wandb=false"
job+=" --set train.epochs=1 --set adapt.steps=5 --set data.stream_above_dialogues=32"
job="ray job submit --working-dir ~/dialsweep/dialsweep/quickstart -- $job"
ray exec cluster.yaml "$job" >job.log 2>&1 || { cat job.log; exit 1; }
cat job.log
grep -q "Tokenising on the cluster's workers" job.log
test -s ../head/job/report.html -a -s ../shared/sweeps/job/record.json

attach_until() {
  : >client.log
  dialsweep run space.yaml --hours 0.5 --cluster cluster.yaml >client.log 2>&1 &
  client=$!
  until "$@"; do
    kill -0 $client || { cat client.log; exit 1; }
    sleep 0.2
  done
}
# The worker's job is frozen, so that it is still there when the worker is killed.
freeze_a_trial() {
  grep -q "^trial 1 started" client.log || return
  job=$(pgrep --ns $worker --nslist net -f "^ray::.*train") && kill -STOP $job
}

attach_until freeze_a_trial
kill -9 $client
echo "== The client is killed, with trials on both nodes, which have one CPU each:"
cat client.log
grep -q "Running 2 at a time" client.log
if ps -eww -o args | grep -v grep | grep -F "$WANDB_API_KEY"; then exit 1; fi

attach_until grep -q "Attached to the running sweep" client.log
kill -9 $worker
echo "== It has attached again, and the worker is killed:"
wait $client || { cat client.log; exit 1; }
cat client.log
grep -q "goes on from its checkpoint" client.log
if grep raylet client.log; then exit 1; fi
if grep -rlF "$WANDB_API_KEY" "$work"; then exit 1; fi

ray down --yes cluster.yaml >down.log 2>&1 || true # the worker no longer answers
mv ../shared ../unmounted
echo "== The cluster is down, and its storage is out of reach:"
dialsweep report sweeps/space
dialsweep export sweeps/space --to best
dialsweep predict best/model "$corpus/restaurant.unlabeled.jsonl" >predictions.jsonl
python - "$corpus/restaurant.test.jsonl" <<'EOF'
import sys, dialsweep
status = dialsweep.status("sweeps/space")
assert [trial["state"] in ("complete", "pruned") for trial in status["trials"]] == [True] * 4
said = next(each["test"] for each in status["models"] if each["name"] == "winner")
found = dialsweep.load("best").evaluate(sys.argv[1])["f1"]
assert found == said, (found, said)
print(f"The export scores {found}, as the sweep said.")
EOF
