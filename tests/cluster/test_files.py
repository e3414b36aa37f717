"""The cluster files, against Ray's schema and EC2's own description of its requests."""

import tomllib
from pathlib import Path

import botocore.session
import pytest
import ray
import yaml
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from ray.autoscaler._private.util import prepare_config, validate_config

TOP = Path(__file__).parents[2]
AWS = yaml.safe_load((TOP / "cluster.yaml").read_text())


@pytest.mark.parametrize("name", ["cluster.yaml", "docs/cluster-local.yaml"])
def test_it_passes_rays_schema_and_installs_this_checkout(name):
    config = prepare_config(yaml.safe_load((TOP / name).read_text()))
    validate_config(config)
    assert all((TOP / path).exists() for path in config["file_mounts"].values())
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    install = config["worker_setup_commands"][-1]
    assert install == config["head_setup_commands"][-1]
    pins = dict(word.split("==") for word in install.split() if "==" in word)
    assert pins["ray"].split(".")[:2] == ray.__version__.split(".")[:2]
    needs = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]["dependencies"]
    assert all(
        pins[each.name] in each.specifier for each in map(Requirement, needs) if each.name in pins
    )


def test_each_node_config_is_a_request_that_ec2_takes():
    shape = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances")
    setup = yaml.safe_load((TOP / "docs/aws-setup.yaml").read_text())["Resources"].values()
    profiles = {each["Properties"].get("InstanceProfileName") for each in setup}
    for kind in AWS["available_node_types"].values():
        request = kind["node_config"]
        validate_parameters(request | {"MinCount": 1, "MaxCount": 1}, shape.input_shape)
        assert request["InstanceType"] in shape.input_shape.members["InstanceType"].enum
        assert request["IamInstanceProfile"]["Name"] in profiles


def test_each_provider_field_is_one_that_rays_aws_provider_reads():
    source = (Path(ray.__file__).parent / "autoscaler/_private/aws/node_provider.py").read_text()
    for field in AWS["provider"].keys() - {"type", "dialsweep_storage"}:
        assert f'provider_config["{field}"]' in source or f'provider_config.get("{field}"' in source
