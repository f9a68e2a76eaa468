import hashlib
import secrets


def new_secret() -> str:
    return f"tw_{secrets.token_urlsafe(32)}"


def hash_secret(secret: str) -> str:
    # Keys are random rather than chosen, so a slow hash would add cost and no safety.
    return hashlib.sha256(secret.encode()).hexdigest()
