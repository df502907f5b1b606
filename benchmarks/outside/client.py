"""Talking to `serve.py`."""

import json
from pathlib import Path

import numpy as np

SERVER = Path(__file__).with_name("serve.py")


class Peers:
    """The jobs of `serve.py`. It is also the policy that was learned there last."""

    def __init__(self, process):
        self.process = process

    def run(self, job, **arguments):
        """Return the job's seconds, which leave out the passing of data, and its result."""
        request = json.dumps({"job": job, **arguments}, default=np.ndarray.tolist)
        print(request, file=self.process.stdin, flush=True)
        if not (reply := self.process.stdout.readline()):
            raise RuntimeError(f"The peers failed at {job}.")
        return json.loads(reply)

    def predict(self, states):
        return np.array(self.run("predict", states=states)[1])
