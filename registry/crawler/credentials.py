"""Checks an agent with its stored credential, so that each check also proves the credential."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from registry.crawler.inspection import Findings
from registry.credentials.credential import OpenCredential
from registry.credentials.errors import CredentialError, CredentialUnavailable, WrongKey
from registry.credentials.vault import Vault
from registry.domain.credentials import EXPIRING, REFUSED, expiry_of
from registry.domain.records import Verdict
from registry.outbound.client import OutboundClient
from registry.protocol.schemas import Problem
from registry.store.clock import SteadyClock
from registry.store.schedule import Claim

# Returns None if the check could not be made.
Check = Callable[[OutboundClient], Awaitable[Findings | None]]

_LONGEST_EXCUSED_OUTAGE = 300.0  # how long a token issuer may be away before its agents go down


async def check_with_credential(
    vault: Vault, outbound: OutboundClient, clock: SteadyClock, claim: Claim, check: Check
) -> Findings | None:
    """Run the check with the agent's credential, if it has one.

    Return None, which is no verdict, if this node has the wrong key or the token issuer is briefly away.
    """
    credential, last = None, claim.agent.verdict
    try:
        if not (credential := await vault.read(claim.agent)):
            return await check(outbound)
        await credential.require_usable()
        started = clock()
        findings = await check(outbound.with_credential(credential))
        if findings and _was_refused(findings.verdict):
            # The secret may have been replaced during the check, or the OAuth token revoked before it.
            latest = await vault.read(claim.agent)
            if latest and (latest is not credential or await credential.replace_refused_token(started)):
                findings = await check(outbound.with_credential(credential := latest))
    except WrongKey:
        return None
    except CredentialError as fault:
        is_brief = credential and credential.seconds_without_issuer() < _LONGEST_EXCUSED_OUTAGE
        if isinstance(fault, CredentialUnavailable) and claim.was_live and is_brief:
            return None
        problems = (Problem("error", "credential_unusable", "", str(fault)),)
        return Findings(
            replace(last, outcome="down", reason=str(fault), endpoints=(), guarded=False, problems=problems)
        )
    return findings and replace(findings, verdict=_with_expiry(findings.verdict, credential, clock))


def _was_refused(verdict: Verdict) -> bool:
    return any(problem.code in (REFUSED, "card_guarded") for problem in verdict.problems)


def _with_expiry(verdict: Verdict, credential: OpenCredential, clock: SteadyClock) -> Verdict:
    problems = tuple(problem for problem in verdict.problems if problem.code != EXPIRING)
    if expiry_of(expires_at := credential.record.expires_at, clock.date(clock()).timestamp()):
        message = f"Its client certificate expires on {expires_at:%Y-%m-%d at %H:%M} UTC. Store a new one before then."
        problems += (Problem("warning", EXPIRING, "", message),)
    return replace(verdict, problems=problems)
