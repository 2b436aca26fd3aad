"""What support.client uses of pyzmq, for a machine without it: a DEALER that speaks ZMTP 3.0 over TCP."""

import select
import socket
import struct
from typing import Any

DEALER, LINGER, SNDTIMEO = 5, 17, 28

_GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
_MORE, _LONG, _COMMAND = 1, 2, 4


class Socket:
    def __init__(self) -> None:
        self._connection = socket.socket()

    def setsockopt(self, option: int, value: int) -> None:
        if option == SNDTIMEO:
            self._connection.settimeout(value / 1000)

    def connect(self, endpoint: str) -> None:
        host, port = endpoint.removeprefix("tcp://").rsplit(":", 1)
        self._connection.connect((host, int(port)))
        self._connection.sendall(_GREETING)
        self._read(len(_GREETING))
        self._send_frame(_COMMAND, b"\x05READY\x0bSocket-Type" + struct.pack(">I", 6) + b"DEALER")
        self._read_frame()

    def close(self) -> None:
        self._connection.close()

    def send(self, message: bytes) -> None:
        self._send_frame(0, message)

    def poll(self, milliseconds: int) -> bool:
        return bool(select.select([self._connection], [], [], milliseconds / 1000)[0])

    def recv_multipart(self) -> list[bytes]:
        frames = []
        while True:
            flags, body = self._read_frame()
            if not flags & _COMMAND:
                frames.append(body)
                if not flags & _MORE:
                    return frames

    def _send_frame(self, flags: int, body: bytes) -> None:
        self._connection.sendall(struct.pack(">BQ", flags | _LONG, len(body)) + body)

    def _read_frame(self) -> tuple[int, bytes]:
        (flags,) = self._read(1)
        return flags, self._read(int.from_bytes(self._read(8 if flags & _LONG else 1), "big"))

    def _read(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (piece := self._connection.recv(count - len(data))):
                raise ConnectionError("the coordinator closed the connection")
            data += piece
        return bytes(data)


class Context:
    @classmethod
    def instance(cls) -> Any:
        return cls()

    def socket(self, kind: int) -> Socket:
        if kind != DEALER:
            raise ValueError("only DEALER sockets are offered")
        return Socket()
