import base64
import json
import pickle

import gymnasium as gym
import h5py
import minari
import numpy as np
import pyarrow as pa
import pytest
from gymnasium import spaces
from minari.cli import app as minari_command
from minari.data_collector import EpisodeBuffer
from minari.namespace import list_local_namespaces
from typer.testing import CliRunner

import headstart as hs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return tmp_path / "minari"


FLAT = {
    "observations": np.arange(7.0)[:, None],
    "actions": [0, 1, 0, 1, 0, 1, 0],
    "rewards": [1, 2, 3, 4, 5, 6, 7],
    "terminals": [0, 1, 0, 0, 0, 0, 0],
}


def hdf5(path, **arrays):
    with h5py.File(path / "log.hdf5", "w") as file:
        file.update(FLAT | arrays)
    return hs.read(path / "log.hdf5")


def test_d4rl_pays_each_action_in_its_own_row(tmp_path):
    rows = hdf5(tmp_path, timeouts=[0, 0, 0, 0, 1, 0, 0])
    assert rows.reward.tolist() == [1, 2, 3, 4, 6]
    assert rows.episode.tolist() == [0, 0, 1, 1, 2]
    assert rows.next_state[~rows.terminal, 0].tolist() == [1, 3, 4, 6]
    assert rows.decisions().reward.tolist() == FLAT["rewards"]
    assert rows.left_out == {"": {"last of its run": 2}}


def test_d4rl_with_next_states(tmp_path):
    rows = hdf5(tmp_path, next_observations=np.array([1, 9, 3, 9, 5, 6, 9.0])[:, None])
    assert rows.next_state[:, 0].tolist() == [1, 9, 3, 9, 5, 6, 9]
    assert rows.episode.tolist() == [0, 0, 1, 1, 2, 2, 2]


def test_old_d3rlpy_pays_a_row_late(tmp_path):
    rows = hdf5(tmp_path, discrete_action=True)
    assert (rows.state[:, 0].tolist(), rows.reward.tolist()) == ([0, 2, 3, 4, 5], [2, 4, 5, 6, 7])
    assert rows.terminal.tolist() == [True, False, False, False, False]


def batch(episodes, states, **more):
    return {
        "type": "SampleBatch",
        "eps_id": episodes,
        "obs": [[state, 0.5] for state in states],
        "new_obs": [[state + 1, 0.5] for state in states],
        "actions": [state % 2 for state in states],
        "rewards": states,
    } | more


def rllib(path, *batches):
    path.write_text("\n".join(map(json.dumps, batches)))
    return path


def test_rllib_episodes_run_across_batches_and_workers(tmp_path):
    half = np.log([0.5, 0.25]).tolist()
    first = batch([9, 4], [0, 10], terminateds=[False, False], action_logp=half)
    second = batch([9, 4], [1, 11], terminateds=[True, False], action_logp=half)
    for worker, part in enumerate([first, second]):
        rllib(tmp_path / f"output-2025-01-01_worker-0_{worker}.json", part)
    rows = hs.read(tmp_path)
    assert (rows.reward.tolist(), rows.episode.tolist()) == ([0, 1, 10, 11], [0, 0, 1, 1])
    assert (rows.terminal.tolist(), rows.task) == ([False, True, False, False], None)
    np.testing.assert_allclose(rows.probability, [0.5, 0.5, 0.25, 0.25])


def test_rllib_time_limits_are_no_ends(tmp_path):
    old = batch([1, 2], [0, 5], dones=[True, True], infos=[{"TimeLimit.truncated": True}, {}])
    assert hs.read(rllib(tmp_path / "log.json", old)).terminal.tolist() == [False, True]


def test_rllib_policies_are_tasks(tmp_path):
    policies = {"left": batch([1], [3]), "right": batch([1, 1], [5, 6])}
    path = rllib(tmp_path / "log.json", {"type": "MultiAgentBatch", "policy_batches": policies})
    assert {name: len(rows) for name, rows in hs.read(path).by_task().items()} == {
        "left": 1,
        "right": 2,
    }


def packed(value, protocol=5):
    return base64.b64encode(pa.compress(pickle.dumps(value, protocol), "lz4", True)).decode()


@pytest.mark.parametrize("protocol", [3, 4, 5])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 100), (3, 2, 1, 2)])
def test_rllib_compressed_states(tmp_path, protocol, order, shape):
    states = np.random.default_rng(0).random(shape, np.float32).copy(order)
    fields = {"obs": packed(states, protocol), "new_obs": packed(states + 1, protocol)}
    rows = hs.read(rllib(tmp_path / "log.json", batch([1] * 3, [0, 1, 2], **fields)))
    np.testing.assert_array_equal(rows.state, states.reshape(3, -1))


def test_rllib_pickles_are_never_loaded(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    with pytest.raises(hs.HeadstartError, match="output_compress_columns"):
        hs.read(rllib(tmp_path / "log.json", batch([1], [0], obs=packed(Touches()))))
    assert not (tmp_path / "touched").exists()


def collect(name, kind, state_space, action_space, observations, actions):
    flags = {"terminations": [False, True], "truncations": [False, False]}
    episode = EpisodeBuffer(observations=observations, actions=actions, rewards=[1, 2], **flags)
    minari.create_dataset_from_buffers(
        name, [episode], observation_space=state_space, action_space=action_space, data_format=kind
    )
    return hs.read(name)


KINDS = pytest.mark.parametrize("kind", ["hdf5", "arrow"])
TWO = spaces.Discrete(2)


@KINDS
def test_minari_actions_of_several_parts(kind):
    fan, heat = np.array([0, 1]), np.array([1, 1])
    pair = collect(
        "plant/hall/pair-v0", kind, TWO, spaces.Tuple([TWO, TWO]), [0, 1, 0], (heat, fan)
    )
    space = spaces.Dict(heat=TWO, fan=TWO)
    named = collect("named-v2", kind, TWO, space, [0, 1, 0], {"heat": heat, "fan": fan})
    assert (pair.action.tolist(), named.action.tolist()) == (["1|0", "1|1"], ["0|1", "1|1"])


@KINDS
def test_minari_small_grids_are_states_and_images_are_not(kind):
    grids = np.arange(3 * 18, dtype=np.uint8).reshape(3, 3, 3, 2)
    space = spaces.Dict(image=spaces.Box(0, 255, (3, 3, 2), np.uint8), mission=spaces.Text(9))
    states = {"image": grids, "mission": ["key", "key", "door"]}
    rows = collect("grid-v0", kind, space, TWO, states, [0, 1])
    np.testing.assert_array_equal(rows.state[:, :-1], grids[:2].reshape(2, -1))
    assert rows.to_frame()["next_mission"].to_list() == ["key", "door"]
    screen = spaces.Box(0, 255, (32, 32), np.uint8)
    with pytest.raises(hs.HeadstartError, match="images"):
        collect("screen-v0", kind, screen, TWO, np.zeros((3, 32, 32), np.uint8), [0, 1])


@KINDS
@pytest.mark.parametrize("obeys", [True, False])
def test_minari_masks_and_spaces_given_only_by_the_environment(kind, obeys, root):
    env = gym.make("Taxi-v4")
    env.action_space.seed(0)
    state, info = env.reset(seed=0)
    states, masks, actions = [state], [info["action_mask"]], []
    for _ in range(20):
        actions.append(env.action_space.sample(masks[-1] if obeys else None))
        state, *_, info = env.step(actions[-1])
        states, masks = [*states, state], [*masks, info["action_mask"]]
    outcomes = dict.fromkeys(["rewards", "terminations", "truncations"], [0] * 20)
    infos = {"action_mask": masks}
    episode = EpisodeBuffer(observations=states, actions=actions, infos=infos, **outcomes)
    minari.create_dataset_from_buffers("taxi-v0", [episode], env, data_format=kind)
    metadata = json.loads((path := root / "taxi-v0/data/metadata.json").read_text())
    path.write_text(json.dumps({k: v for k, v in metadata.items() if not k.endswith("_space")}))
    rows = hs.read("taxi-v0")
    assert len(rows) == 20
    if obeys:
        np.testing.assert_array_equal(rows.allowed, masks[:-1])
        np.testing.assert_array_equal(rows.next_allowed, masks[1:])
    else:
        assert rows.allowed is None


@pytest.fixture
def fleet():
    every = hs.Transitions(
        {"load": [1, 2, 3, 7, 8], "mode": ["eco", "max", None, "eco", "eco"]},
        ["on", "off", "on", "on", "off"],
        [1, 2, -100, 4, 5],
        {"load": [2, 3, np.nan, 8, 9], "mode": ["max", None, None, "eco", "max"]},
        [0, 0, 0, 0, 1],
        task=["süd", "süd", "süd", "1.10", "1.10"],
        episode=["mon", "mon", "mon", "mon", "mon"],
        weight=[1, 0.5, 2, 1, 3],
        time=[0, 1, 4, 0, 1],
        duration=[1, 3, 1, 1, 0.5],
        probability=[0.5, 0.25, 1, 0.1, 0.2],
        baseline=["off", "off", "on", "idle", "on"],
        actions=["on", "off", "idle"],
        allowed=[[1, 0, 1], [1, 1, 0], [1, 0, 0], [1, 1, 1], [0, 1, 0]],
        next_allowed=[[1, 1, 0], [1, 0, 0], [1, 1, 1], [0, 1, 0], [0, 0, 1]],
    )
    return every.replace(has_next=np.arange(5) != 2).set_partial_aside()


def test_what_is_written_lists_and_loads_in_minari(fleet, root):
    fleet.write_minari(root / "plant/homes-v1")
    assert list(minari.list_local_datasets()) == ["plant/homes-v1"]
    assert list_local_namespaces() == ["plant"]
    for words in (["list", "local"], ["show", "plant/homes-v1"]):
        shown = CliRunner().invoke(minari_command, words, catch_exceptions=False)
        assert "homes" in shown.output
    first, second = minari.load_dataset("plant/homes-v1")
    assert (first.rewards.tolist(), second.rewards.tolist()) == ([1, 2], [4, 5])
    assert first.infos["action_mask"].tolist() == [[1, 0, 1], [1, 1, 0], [1, 0, 0]]


def test_what_is_written_comes_back_whole(fleet, root):
    fleet.write_minari(root / "homes-v0")
    again = hs.read("homes-v0")
    assert (len(again), again.columns) == (4, fleet.columns)
    for name, values in vars(fleet.decisions()).items():
        if isinstance(values, np.ndarray):
            np.testing.assert_array_equal(getattr(again.decisions(), name), values, err_msg=name)


def test_step_lengths_come_back_with_their_unit(root):
    log = {"t": [0, 60, 120, 300, 360], "s": [1, 2, 3, 4, 5], "a": [0] * 5, "r": [1] * 5}
    hs.read(log, time="t", max_gap=600, state="s", action="a", reward="r").write_minari(
        root / "t-v0"
    )
    again = hs.read("t-v0")
    assert (again.duration.tolist(), again.usual_step, again.is_stream) == ([1, 1, 3, 1], 60, True)


def test_no_name_is_written_that_would_break_minaris_list(fleet, root, tmp_path):
    with pytest.raises(hs.HeadstartError, match="end in a version"):
        fleet.write_minari(root / "homes")
    fleet.write_minari(tmp_path / "my homes")
    assert minari.MinariDataset(tmp_path / "my homes" / "data").spec.version == 0


def test_the_shared_cases(shared_data):
    cases = shared_data.parent / "cases"
    rows = hs.read(cases / "d4rl_layout.hdf5")
    assert [rows.reward[rows.action == action].mean() for action in (0, 1)] == [0, 1]
    assert len(set(rows.episode)) == 40
    assert len(hs.read(cases / "rllib.json")) == 200
