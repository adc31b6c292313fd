"""The certificate authorities that HTTPS connections trust."""

import os
import ssl

from castclaw_gui.system.errors import InvalidInputError


def create_ssl_context() -> ssl.SSLContext:
    """Return a client context that trusts the system's store, SSL_CERT_FILE and SSL_CERT_DIR."""
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    file, directory = (os.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    if file or directory:
        try:
            context.load_verify_locations(file, directory)
        except OSError as error:
            raise InvalidInputError(f"SSL_CERT_FILE ({file}) cannot be loaded: {error}.") from error
    return context
