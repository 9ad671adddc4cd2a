"""IEEE C37.118.2: its frames, a client, a decoder, and a server that replays a dataset."""
