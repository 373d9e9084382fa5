"""The manual's examples of a run on a cluster."""

import json
import secrets

import pytest

import cluster_config
from manual import covers
from manual_reader import TASK, Reader
from support import read_trial

pytestmark = pytest.mark.heavy


@covers("kubernetes.md", commands="paddock doctor", removal="kubectl delete")
@covers("kubeconfig.md", users="exec:")
def test_a_job_on_a_cluster(paddock, cluster, docker, commands, removal, users):
    """Both Paddock and kubectl log in through the plug-in. The cluster is on loopback."""
    config = json.loads(cluster.kubeconfig.read_text()) | users.data
    config["contexts"][0]["context"]["user"] = config["users"][0]["name"]
    env = {"KUBECONFIG": paddock.cwd / "kubeconfig", "KUBECACHEDIR": paddock.cwd / "kubectl-cache"}
    reader = Reader(paddock, env)
    (reader.programs / "kubectl").symlink_to(cluster.kubectl_path)
    certificate, key = cluster.client_certificate("reader", "system:masters")
    login = {"apiVersion": config["users"][0]["user"]["exec"]["apiVersion"]}
    login["kind"] = "ExecCredential"
    login["status"] = {"clientCertificateData": certificate.read_text()}
    login["status"]["clientKeyData"] = key.read_text()
    reader.write({"kubeconfig": json.dumps(config), "login.json": json.dumps(login)})
    reader.install("aws", f"cat {reader.folder}/login.json")

    # Only a namespace with such a name has its NetworkPolicy enforced.
    namespace = reader.stand_ins["evals"] = cluster_config.ENFORCING + secrets.token_hex(4)
    reader.stand_ins["python:3.12"] = docker.image
    reader.write_yaml("iso-week.yaml", TASK, image=docker.image)
    reader.write_yaml("job.yaml", tasks="iso-week.yaml", agents=["oracle"])
    said = reader.run(commands).stdout
    assert "kubernetes" in said.partition("can run here:")[2] and "cannot test" not in said
    result = read_trial(reader.folder / "night").result
    assert (result["backend"], result["score"], result["network_enforced"]) == (
        "kubernetes",
        1,
        True,
    )

    assert "paddock-guest-" in cluster.kubectl("get", "configmaps", "-n", namespace)
    reader.run(removal)
    assert "paddock-" not in cluster.kubectl("get", "pods,configmaps", "-n", namespace)
