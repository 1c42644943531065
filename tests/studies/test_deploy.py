"""The files in deploy/, and the versions that must stay in step with the project's."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest
import ray
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import studyrun

ROOT = Path(__file__).parents[2]
PYTHON = (ROOT / ".python-version").read_text().strip()
PINS = dict(re.findall(r"^(\S+)==(\S+)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
LAUNCHER = yaml.safe_load((ROOT / "deploy/ray-cluster.yaml").read_text())
JOB = yaml.safe_load((ROOT / "deploy/rayjob.yaml").read_text())["spec"]


def test_the_package_asks_for_the_python_and_the_libraries_that_are_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    allowed = SpecifierSet(project["requires-python"])
    assert list(allowed.filter(f"3.{minor}" for minor in range(10, 20))) == [PYTHON]
    for requirement in map(Requirement, project["dependencies"]):
        assert PINS[requirement.name] in requirement.specifier


def test_the_launcher_file_fits_rays_schema():
    schema = json.loads((Path(ray.__file__).parent / "autoscaler" / "ray-schema.json").read_text())
    assert list(jsonschema.Draft7Validator(schema).iter_errors(LAUNCHER)) == []


def test_the_launcher_installs_these_versions_on_an_image_that_it_names():
    setup = " ".join(LAUNCHER["setup_commands"])
    for wanted in f"--python {PYTHON} ", f"/uv/{PINS['uv']}/", f"studyrun-{studyrun.__version__}-":
        assert wanted in setup
    nodes = LAUNCHER["available_node_types"].values()
    assert {node["node_config"]["ImageId"] for node in nodes} == {"UBUNTU_24_04_IMAGE"}


def test_the_job_runs_the_image_that_the_dockerfile_builds():
    cluster, image = JOB["rayClusterSpec"], f"studyrun:{studyrun.__version__}"
    groups = cluster["headGroupSpec"], *cluster["workerGroupSpecs"]
    head, worker = (group["template"]["spec"] for group in groups)
    assert [pod["containers"][0]["image"] for pod in (head, worker)] == [image, image]
    assert f"--tag {image} " in DOCKERFILE
    assert f"FROM python:{PYTHON}-" in DOCKERFILE
    assert cluster["rayVersion"] == PINS["ray"]
    assert f"USER 1000:{head['securityContext']['fsGroup']}\n" in DOCKERFILE
    for line in re.findall(r"^COPY (?:--\S+ )?(.*) \S+$", DOCKERFILE, re.MULTILINE):
        assert all((ROOT / source).exists() for source in line.split())


@pytest.mark.parametrize(("status", "reported"), [(0, 0), (1, 1), (3, 0)])
def test_the_job_is_not_started_again_for_a_study_that_has_ended(tmp_path, status, reported):
    (tmp_path / "studyrun").write_text(f'#!/bin/sh\necho "$@"\nexit {status}\n')
    (tmp_path / "studyrun").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(ROOT / "deploy")])
    done = subprocess.run(JOB["entrypoint"].split(), env={"PATH": path}, capture_output=True)
    assert (done.returncode, done.stdout) == (reported, b"run guidelines --out /results\n")
