"""What crosses between machines, and what must not."""

import asyncio
import datetime
import ipaddress
import ssl
from contextlib import suppress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from autopilot.core.secrets import Secrets
from autopilot.core.settings import RunnerSettings
from autopilot.core.stops import Halt
from autopilot.jobs.folder import LOG, job_folder
from autopilot.storage.state_paths import RepoStateDir
from autopilot.temporal.client import TemporalClient
from tests.jobs.contract import until
from tests.jobs.harness import agent, ignore
from tests.support.waiting import eventually

KEY = "provider-key-0123456789"


async def test_temporal_sees_no_prompt_diff_secret_or_whole_log(repo, fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", KEY)
    fleet.worker(secrets=Secrets(frozenset({KEY})))
    script = f"""
        echo the-edit > a; echo first-line; seq 20000; printf 'not UTF-8: \\377\\n'
        echo "doing $PROVIDER_KEY"; {until(tmp_path / "go")}  # the-prompt
    """
    job = agent(script, repo.tip())
    log = job_folder(RepoStateDir(repo.path), job.id) / LOG
    waiting = asyncio.create_task(fleet.runner().run(job, ignore))
    await eventually(lambda: log.exists() and b"doing ***" in log.read_bytes())
    handle = (await TemporalClient(RunnerSettings(**fleet.settings)).connect()).get_workflow_handle(
        job.id
    )
    carried = (await handle.describe()).raw_description.SerializeToString()
    (tmp_path / "go").touch()
    assert repo.read("a", (await waiting).commit) == "the-edit"
    for event in (await handle.fetch_history()).events:
        carried += event.SerializeToString()

    assert b"doing ***" in carried
    assert len(carried) < 20_000
    for private in (KEY, "the-edit", "the-prompt", "first-line"):
        assert private.encode() not in carried
    assert log.read_bytes().startswith(b"first-line\n")
    assert log.read_bytes().endswith(b"not UTF-8: \xff\ndoing ***\n")


async def test_edits_that_hold_a_workers_secret_stay_on_the_worker(repo, fleet, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", KEY)
    worker = fleet.worker(secrets=Secrets(frozenset({KEY})))
    job = agent("echo $PROVIDER_KEY > leak; touch fine", repo.tip())
    result = await fleet.runner().run(job, ignore)
    assert not result.accepted
    assert repo.files(result.commit) == ["README.md", "fine"]
    assert worker.clone.read("leak", result.rejection.split()[-1]) == KEY
    assert KEY not in repo.git("log", "--all", "--patch")


async def test_the_runs_secrets_do_not_travel_in_a_prompt(repo, origin, fleet):
    runner, job, seen = fleet.runner(Secrets(frozenset({KEY}))), agent(f"use {KEY}", repo.tip()), []
    waiting = asyncio.create_task(runner.run(job, seen.append))
    await eventually(lambda: seen)
    sent = origin.git("log", "--all", "--patch")
    await runner.cancel(job.id)
    await waiting
    assert "use ***" in sent
    assert KEY not in sent


async def test_an_api_key_turns_tls_on_and_the_certificate_is_checked(
    server, tmp_path, monkeypatch
):
    """The development server has neither, so a proxy ends TLS and nothing checks the key."""
    pem = self_signed(tmp_path / "loopback.pem")
    monkeypatch.setenv("TEMPORAL_KEY", KEY)
    async with await tls_proxy(server.address, pem) as proxy:
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        settings = RunnerSettings(**server.runner(address=address, api_key_env="TEMPORAL_KEY"))
        monkeypatch.setenv("SSL_CERT_FILE", str(self_signed(tmp_path / "another.pem")))
        with pytest.raises(Halt, match=r"(?i)certificate"):
            await TemporalClient(settings).connect()
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        trusting = TemporalClient(settings)
        await trusting.connect()
        assert (await trusting.connect()).api_key == KEY


def self_signed(file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={file.stem}"), datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + private)
    return file


async def tls_proxy(address, pem):
    async def pipe(reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*address.split(":"))
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    context.set_alpn_protocols(["h2"])
    return await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
