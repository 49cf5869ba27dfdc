"""A program: a Ray cluster of one-CPU nodes on loopback, which obeys orders left in a folder."""

import json
import os
import sys
import time
from pathlib import Path

from ray.cluster_utils import Cluster

orders, logs, dashboard, agent = Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:])
cluster = Cluster()
cluster.add_node(
    temp_dir=logs,
    include_dashboard=True,
    include_log_monitor=False,
    no_monitor=True,
    dashboard_host="127.0.0.1",
    dashboard_port=dashboard,
    dashboard_agent_listen_port=agent,
    # A killed node refuses at once, and a busy one still has ten seconds to answer.
    _system_config={"health_check_period_ms": 300, "health_check_initial_delay_ms": 1000},
)
# As `ray start` does. Without it, a job may join any other Ray on the machine.
Path(logs, "ray_current_cluster").write_text(cluster.address)
print(cluster.address, flush=True)
while True:
    for order in orders.glob("*.order"):
        usual = dict(os.environ)
        options, environment = json.loads(order.read_text())
        os.environ.update(environment)
        # As on a host of its own. In a shared folder, a node unpacks a job over one that has begun.
        options["runtime_env_dir_name"] = f"runtime_resources_{order.stem}"
        node = cluster.add_node(temp_dir=logs, include_log_monitor=False, **options)
        os.environ.clear()
        os.environ.update(usual)
        order.write_text(str(node.all_processes["raylet"][0].process.pid))
        order.rename(order.with_suffix(".done"))
    time.sleep(0.1)
