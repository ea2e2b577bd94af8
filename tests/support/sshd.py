"""A real sshd on loopback, with a throw-away account and keys, and an `ssh` that knows nothing else."""

import ipaddress
import os
import shlex
import socket
import subprocess
import threading

from tests.support.peer_fence import installed

USER = "worker"


class Sshd:
    """Put `bin` first on PATH. Its `ssh` is the real one, with this folder's settings for the developer's."""

    def __init__(self, folder, addresses, shell="/bin/sh"):
        assert all(ipaddress.ip_address(address).is_loopback for address in addresses)
        self.prefix, self.folder, self.addresses = installed("openssh"), folder, addresses
        self.home, self.bin = folder / "home", folder / "bin"
        self.key, self.known_hosts = self.new_key("user"), folder / "known_hosts"
        self.host_key = self.new_key("host")
        self.home.mkdir(), self.bin.mkdir()
        with socket.create_server((addresses[0], 0)) as free:
            self.port = free.getsockname()[1]
        self.trust(self.host_key)
        ids = f"{os.getuid()}:{os.getgid()}"
        self._write("passwd", f"{USER}:x:{ids}::{self.home}:{shell}", "sshd:x:65533:65533::/:/bin/false")
        self._write("group", f"{USER}:x:{os.getgid()}:")
        self._write(
            "sshd_config",
            *(f"ListenAddress {address}:{self.port}" for address in addresses),
            f'HostKey "{self.host_key}"',
            f'AuthorizedKeysFile "{self.key}.pub"',
            f"AllowUsers {USER}",
            "AuthenticationMethods publickey",
            "DisableForwarding yes",
            "StrictModes no",  # The temporary folder's parent is open to all.
            "PerSourcePenalties no",  # Tests fail to log in on purpose.
            "PidFile none",
        )
        self._write(
            "ssh_config",
            f"Port {self.port}",
            f"User {USER}",
            f'IdentityFile "{self.key}"',
            "IdentityAgent none",
            f'UserKnownHostsFile "{self.known_hosts}"',
            "GlobalKnownHostsFile none",
        )
        ssh = shlex.join(map(str, [self.prefix / "bin" / "ssh", "-F", folder / "ssh_config"]))
        self._write("bin/ssh", "#!/bin/sh", f'exec {ssh} "$@"').chmod(0o755)
        (self.bin / "ssh-keygen").symlink_to(self.prefix / "bin" / "ssh-keygen")
        (self.bin / "scp").symlink_to(self.prefix / "bin" / "scp")

    def new_key(self, name):
        self.folder.mkdir(parents=True, exist_ok=True)
        keygen = [self.prefix / "bin" / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name]
        subprocess.run([*keygen, "-f", self.folder / name], check=True)
        return self.folder / name

    def trust(self, key):
        public = key.with_suffix(".pub").read_text().strip()
        self._write("known_hosts", *(f"[{address}]:{self.port} {public}" for address in self.addresses))

    def _write(self, name, *lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))
        return self.folder / name

    def __enter__(self):
        if os.geteuid() == 0:  # Under root, sshd confines each connection to this folder, and needs it.
            os.makedirs("/var/empty", 0o755, exist_ok=True)
        accounts = {
            "LD_PRELOAD": str(self.prefix / "lib" / "libnss_wrapper.so"),
            "NSS_WRAPPER_PASSWD": str(self.folder / "passwd"),
            "NSS_WRAPPER_GROUP": str(self.folder / "group"),
        }
        command = [self.prefix / "bin" / "sshd", "-D", "-e", "-f", self.folder / "sshd_config"]
        self.process = subprocess.Popen(command, env=accounts, stderr=subprocess.PIPE, text=True)
        for _ in self.addresses:
            if "Server listening" not in (line := self.process.stderr.readline()):
                self.process.kill()
                raise AssertionError(f"sshd did not start: {line}{self.process.communicate()[1]}")
        threading.Thread(target=self.process.stderr.read, daemon=True).start()  # A full pipe would block it.
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
