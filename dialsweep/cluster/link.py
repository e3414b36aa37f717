"""The way from a sweep's folder to the head that runs it, by SSH."""

import contextlib
import io
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from dialsweep.cluster import LINK
from dialsweep.cluster.protocol import MARK, Message, Request
from dialsweep.config.yaml_file import read_yaml
from dialsweep.messages.errors import DialsweepError, InputError
from dialsweep.storage.files import check_format, write_file

FORMAT = 1
_KNOWN_HOSTS = ".known_hosts"
# As Ray runs its own commands, so that this finds the same Python.
_SERVE = "bash --login -c -i 'source ~/.bashrc; dialsweep head'"


class Unreachable(DialsweepError):
    """The head does not answer."""


class Address(BaseModel):
    format: int = FORMAT
    host: str
    user: str
    key: str | None = None
    proxy: str | None = None
    folder: str
    """The sweep's, below the head's home folder."""


def _look_up(cluster_file: Path, folder: str) -> Address:
    from ray.autoscaler import sdk

    given, _ = read_yaml(cluster_file)
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # Ray's advice on its own flags
            auth = sdk.bootstrap_config(given)["auth"]
            host = given["provider"].get("external_head_ip") or given["provider"].get("head_ip")
            host = host or sdk.get_head_node_ip(str(cluster_file))
    except Exception as error:  # Ray passes on each provider's own errors
        raise InputError(
            f"{cluster_file}: no running head was found ({error}). Run `ray up {cluster_file}` "
            "first. AWS needs boto3."
        ) from None
    key = auth.get("ssh_private_key")
    return Address(
        host=host,
        user=auth["ssh_user"],
        key=key and str(Path(key).expanduser().absolute()),
        proxy=auth.get("ssh_proxy_command"),
        folder=folder,
    )


class Link:
    """Sends requests and files to a head. It is saved in the sweep's folder for later commands."""

    def __init__(self, folder: Path, address: Address) -> None:
        self.address = address
        self._folder = folder

    @classmethod
    def to_cluster(cls, cluster_file: Path, folder: Path) -> Self:
        """The head's key is learnt anew, and then held: its address may pass to a stranger."""
        (folder / _KNOWN_HOSTS).unlink(missing_ok=True)
        name = re.sub(r"[^A-Za-z0-9_-]", lambda odd: f"+{ord(odd[0]):x}", folder.name)
        return cls(folder, _look_up(cluster_file, f"dialsweep-sweeps/{name}"))

    @classmethod
    def saved_in(cls, folder: Path) -> Self:
        try:
            address = Address.model_validate_json((folder / LINK).read_bytes())
        except ValidationError:
            raise Unreachable(f"{folder / LINK} is damaged") from None
        check_format(address.format, FORMAT, folder / LINK)
        return cls(folder, address)

    def save(self) -> None:
        write_file(self._folder / LINK, self.address.model_dump_json().encode())

    def _ssh(self) -> list[str]:
        """To be run in the sweep's folder."""
        options = {
            "BatchMode": "yes",
            "Compression": "yes",
            "ConnectTimeout": 8,
            "LogLevel": "ERROR",
            "ProxyCommand": self.address.proxy,
            "ServerAliveInterval": 10,
            "StrictHostKeyChecking": "accept-new",
            "UserKnownHostsFile": _KNOWN_HOSTS,
        }
        key = ["-i", self.address.key, "-oIdentitiesOnly=yes"] if self.address.key else []
        given = [f"-o{name}={value}" for name, value in options.items() if value]
        return ["ssh", "-l", self.address.user, *key, *given]

    def _failure(self, errors: str) -> Unreachable:
        cause = next(iter(errors.strip().splitlines()[-1:]), "the connection closed")
        return Unreachable(f"The head at {self.address.host} does not answer ({cause})")

    def ask(self, request: Request) -> Iterator[Message]:
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(
                [*self._ssh(), "--", self.address.host, _SERVE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=self._folder,
                encoding="utf-8",
                errors="replace",
            ) as ssh,
        ):
            assert ssh.stdin and ssh.stdout
            try:
                with contextlib.suppress(BrokenPipeError), ssh.stdin:
                    ssh.stdin.write(request.model_dump_json() + "\n")
                for line in ssh.stdout:
                    if MARK in line and line.endswith("\n"):
                        yield (message := Message.model_validate_json(line.partition(MARK)[2]))
                        if message.status is not None:
                            return
            finally:
                ssh.kill()
            errors.seek(0)
            raise self._failure(errors.read())

    def _rsync(self, *arguments: str) -> None:
        command = ["rsync", "--recursive", "--times", "--rsh", shlex.join(self._ssh()), *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True)
        if done.returncode not in (0, 24):  # 24: a file went away meanwhile
            raise self._failure(done.stderr.partition("\n")[0])

    def send(self, name: str) -> None:
        """A subfolder of the sweep's folder."""
        host, folder = self.address.host, self.address.folder
        self._rsync(f"--rsync-path=mkdir -p {folder} && rsync", name, f"{host}:{folder}/")

    def fetch(self, source: str, patterns: list[str]) -> None:
        """Into the sweep's folder, from a folder on the head."""
        rules = [f"--include=/{pattern}" for pattern in patterns]
        from_there = f"--rsync-path=cd {shlex.quote(source)} && rsync"
        others = ["--include=*/", "--exclude=*", "--prune-empty-dirs"]
        self._rsync(from_there, *rules, *others, f"{self.address.host}:./", "./")
