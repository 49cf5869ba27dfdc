"""An entry as a Kubernetes CronJob, whose pod submits the night to a Ray cluster.

Not KubeRay's own RayCronJob, which is alpha and has no concurrency policy.
"""

from dataclasses import replace
from datetime import datetime
from typing import Any

import yaml

from tsloom.errors import InputError
from tsloom_pipeline.config.presets import presets, to_yaml
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.nightly.origins import POD_FILE, origin_of
from tsloom_pipeline.schedule.entry import ScheduleEntry, Written, refuse_credentials

# The names that cluster/kuberay uses.
DEFAULT_ADDRESS = "http://tsloom-head-svc:8265"
DEFAULT_IMAGE = "tsloom:cpu"
_TOKEN_SECRET, _ENV_SECRET = "tsloom-ray", "tsloom-env"
PLACE_FOR_SECRETS = f"the Secret {_ENV_SECRET}"

_CONFIG_FOLDER = str(POD_FILE.parent)
_LATEST_START_SECONDS = 6 * 3600


class _Dumper(yaml.SafeDumper):
    """Writes a config file as a block, where it can be read and edited."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def write(entry: ScheduleEntry, config: Config, image: str, now: datetime) -> Written:
    _check(entry, config)
    documents: list[dict[str, Any]] = []
    notes = [f"The pod needs the image {image}, and Ray's token in the Secret {_TOKEN_SECRET}."]
    has_file = entry.source not in presets()
    if has_file:  # resolved, since the pod sees neither the file nor those that it extends
        data = {POD_FILE.name: to_yaml(config)}
        metadata = {"name": entry.name}
        documents = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}]
        notes.append(f"The manifest holds a copy of {entry.source}. After an edit, write it again.")
        origin = f"--origin={origin_of(entry.source)}"
        entry = replace(entry, source=str(POD_FILE), overrides=(origin,))
    if files := [*config.plugins, *config.scored_files, *config.task_files]:
        notes.append(f"The manifest does not carry {', '.join(files)}. Put them in the image.")
    documents.append(_cron_job(entry, _pod(entry, image, has_file)))
    text = yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    firings = entry.when.clock_firings(now)
    skipped, repeated = "the job does not run", "the job runs twice"
    return Written({f"{entry.name}.yaml": text}, firings, skipped, repeated, notes)


def _check(entry: ScheduleEntry, config: Config) -> None:
    if not entry.is_submitted:
        raise InputError(
            f"A CronJob's pod is no node of the cluster, so it cannot use --address "
            f"{entry.address}. Give the Ray Jobs URL, such as {DEFAULT_ADDRESS}."
        )
    uri = config.mlflow.tracking_uri or ""
    refuse_credentials("mlflow.tracking_uri", uri, PLACE_FOR_SECRETS)
    if uri.startswith("sqlite:"):
        raise InputError(
            "A pod cannot see the SQLite file in mlflow.tracking_uri. "
            "Give a server's address, or leave it out to use the head's MLFLOW_TRACKING_URI."
        )
    if entry.when.days and entry.when.weekdays and not entry.when.either_day:
        raise InputError(
            f"With --cron {entry.when.text!r}, cron needs the day and the weekday to match, and "
            "Kubernetes only one of them. Set one of the two to *."
        )


def _cron_job(entry: ScheduleEntry, pod: dict[str, Any]) -> dict[str, Any]:
    # The cluster's NetworkPolicy admits this label.
    template = {"metadata": {"labels": {"tsloom/submitter": "true"}}, "spec": pod}
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": entry.name},
        "spec": {
            "schedule": entry.when.text,
            "timeZone": entry.zone.key,
            "concurrencyPolicy": "Forbid",
            "startingDeadlineSeconds": _LATEST_START_SECONDS,
            "failedJobsHistoryLimit": 7,
            "jobTemplate": {
                "spec": {
                    # An evicted pod is replaced, and a night that fails by itself fails once.
                    "backoffLimit": 0,
                    "podFailurePolicy": {
                        "rules": [
                            {
                                "action": "Ignore",
                                "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
                            }
                        ]
                    },
                    "template": template,
                }
            },
        },
    }


def _pod(entry: ScheduleEntry, image: str, has_file: bool) -> dict[str, Any]:
    token = {"secretKeyRef": {"name": _TOKEN_SECRET, "key": "auth_token"}}
    container = {
        "name": "nightly",
        "image": image,
        "command": ["tsloom"],
        "args": [word.replace("$", "$$") for word in entry.arguments()],  # $(NAME) would expand
        "env": [
            {"name": "TZ", "value": entry.zone.key},
            {"name": "RAY_AUTH_TOKEN", "valueFrom": token},
        ],
        "envFrom": [{"secretRef": {"name": _ENV_SECRET, "optional": True}}],
        "resources": {"requests": {"cpu": "250m", "memory": "1Gi"}, "limits": {"memory": "2Gi"}},
        "securityContext": {"runAsNonRoot": True, "allowPrivilegeEscalation": False},
    }
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "containers": [container],
    }
    if has_file:
        container["volumeMounts"] = [{"name": "config", "mountPath": _CONFIG_FOLDER}]
        pod["volumes"] = [{"name": "config", "configMap": {"name": entry.name}}]
    return pod
