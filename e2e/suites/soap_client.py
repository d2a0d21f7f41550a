"""Calls a SOAP service with zeep, and prints the replies as a JSON list.

    soap_client.py WSDL_URL '["operation", "argument", ...]' ...

The working folder holds ca.crt, tls.crt and tls.key.
"""

import json
import sys

import requests
import zeep


def main(wsdl: str, *calls: str) -> None:
    session = requests.Session()
    session.trust_env = False
    session.verify = "ca.crt"
    session.cert = ("tls.crt", "tls.key")
    service = zeep.Client(wsdl, transport=zeep.Transport(session=session)).service
    replies = [service[name](*arguments) for name, *arguments in map(json.loads, calls)]
    print(json.dumps(replies))


main(*sys.argv[1:])
