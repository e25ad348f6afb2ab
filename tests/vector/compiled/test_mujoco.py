"""A MujocoEnv with an XML of its own, which uses every function that is compiled."""

import inspect
import re

import mujoco
import numpy as np
import pytest
from compiled_envs import Pair, brief_checks, shared_libraries  # noqa: F401
from gymnasium import spaces
from gymnasium.envs.mujoco import MujocoEnv

import puffer
from puffer.compiler.front import registry
from puffer.compiler.library.names import add_imported_packages
from puffer.compiler.model.kinds import module_of
from puffer.core.vec_env import engine_of
from puffer.errors import EnvError
from puffer.vector.compiled import physics

XML = """
<mujoco>
  <option timestep="0.01"/>
  <worldbody>
    <geom name="floor" type="plane" size="5 5 0.1"/>
    <body name="ball" pos="0 0 0.12">
      <freejoint name="free"/>
      <geom name="shell" size="0.1"/>
      <body name="arm">
        <joint name="hinge" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.03"/>
        <site name="tip" pos="0.3 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <general name="motor" joint="hinge" dyntype="filter" dynprm="0.05" ctrlrange="-1 1"/>
  </actuator>
  <sensor><framepos name="where" objtype="site" objname="tip"/></sensor>
  <keyframe><key name="high" qpos="0 0 0.2 1 0 0 0 0.5"/></keyframe>
</mujoco>
"""


@pytest.fixture(autouse=True)
def xml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo also writes its warnings to a file there
    (tmp_path / "ball.xml").write_text(XML)


class Ball(MujocoEnv):
    def __init__(self):
        super().__init__("./ball.xml", 3, spaces.Box(-np.inf, np.inf, (15,), np.float64))
        self.tip = self.data.site("tip").xpos  # a view, which MuJoCo keeps up to date
        self.steps = 0

    def reset_model(self):
        self.steps = 0
        self.model.body_mass[2] = self.np_random.uniform(0.5, 2)
        self.model.opt.gravity[2] = self.np_random.uniform(-12, -8)
        self.set_state(self.init_qpos, self.np_random.normal(size=self.model.nv))
        return self.state_vector()

    def step(self, action):
        before = self.tip[0] + self.data.ncon + sum(one.dist for one in self.data.contact)
        self.do_simulation(action, self.frame_skip)
        self.steps += 1
        info = self.extra()
        return self.state_vector(), self.tip[0] - before, False, self.steps == 12, info

    def extra(self):
        return {"time": self.data.time}


class Rare(Ball):
    def extra(self):
        return {"text": repr(self.data.time)} if self.steps == 5 else {}


def test_a_trap_after_the_physics_has_run_undoes_it():
    pair = Pair(Rare, threads=2)
    assert 0.07 < pair.play(60) < 0.1
    masses = [model.body_mass[2] for model in pair.ours.get_attr("model")]
    assert masses == [model.body_mass[2] for model in pair.theirs.get_attr("model")]
    assert len(set(masses)) == 4


@pytest.mark.no_sanitizer
def test_a_snapshot_holds_the_model_the_contacts_and_the_warm_start(monkeypatch):
    pair = Pair(Rare)
    pair.play(19)
    assert all(data.ncon and data.qacc_warmstart.any() for data in pair.ours.get_attr("data")[:1])
    data = pair.engine.snapshot()
    pair.ours = puffer.make(Rare, 4, compile=True, seed=7)
    pair.ours.reset()
    pair.engine = engine_of(pair.ours)
    pair.engine.restore(data)
    assert pair.play(24) < 0.1
    monkeypatch.setattr(physics, "version", lambda: "9.9")
    with pytest.raises(ValueError, match=f"they ran on MuJoCo {mujoco.__version__}"):
        pair.engine.restore(data)


class Everything(Ball):
    def extra(self):
        m, d, kind = self.model, self.data, mujoco.mjtObj.mjOBJ_BODY
        name = ("ball", "arm")[self.steps % 2]
        body = mujoco.mj_name2id(m, kind, name)
        info = {"id": body, "name": mujoco.mj_id2name(m, kind, body), "no": d.nefc + d.ne + d.nl}
        info["named"] = d.body(name).xpos, d.body(body).cvel, m.body(name=name).mass, m.geom(1).name
        info["more"] = d.joint("hinge").qpos, d.sensor("where").data, d.actuator(0).force, d.nf
        info["pairs"] = (
            d.contact.geom,
            [one.dist for one in d.contact[:1]],
            len(d.contact),
            d.model.nq,
        )
        for i in range(d.ncon):
            mujoco.mj_contactForce(m, d, i, force := np.zeros(6))
            info["contact"] = force, d.contact[i].geom1, d.contact[i].pos, d.contact[i].frame
        motion = np.zeros((2, 6))
        mujoco.mj_objectVelocity(m, d, kind, body, motion[0], 0)
        mujoco.mj_objectAcceleration(m, d, kind, body, motion[1], True)
        jacobians = np.zeros((5, 3, m.nv))
        mujoco.mj_jacSite(m, d, jacobians[0], jacobians[1], m.site("tip").id)
        mujoco.mj_jacBody(m, d, jacobians[2], None, body)
        mujoco.mj_jacBodyCom(m, d, None, jacobians[3], body)
        mujoco.mj_jacGeom(m, d, jacobians[4], None, 1)
        quats, vectors, matrix = np.zeros((4, 4)), np.zeros((3, 3)), np.zeros(9)
        mujoco.mju_axisAngle2Quat(quats[0], [0, 0, 1], d.time)
        mujoco.mju_mulQuat(quats[1], quats[0], d.xquat[2])
        mujoco.mju_negQuat(quats[2], quats[1])
        mujoco.mju_quatIntegrate(quats[2], d.qvel[:3], 0.1)
        mujoco.mju_quat2Mat(matrix, quats[2])
        mujoco.mju_mat2Quat(quats[3], matrix)
        mujoco.mju_subQuat(vectors[0], quats[0], quats[3])
        mujoco.mju_rotVecQuat(vectors[1], self.tip, quats[3])
        mujoco.mju_quat2Vel(vectors[2], quats[3], 2)
        if self.steps == 4:
            mujoco.mj_resetDataKeyframe(m, d, m.key("high").id)
            d.time, d.qvel = 7, self.np_random.normal(size=m.nv)
            d.joint("hinge").qvel = 0.25
        self.stages(m, d)
        return info | {"all": (motion, jacobians, quats, vectors, d.energy, d.qfrc_inverse)}

    def stages(self, m, d):
        mujoco.mj_step1(m, d), mujoco.mj_step2(m, d), mujoco.mj_step(m, d), mujoco.mj_forward(m, d)
        mujoco.mj_kinematics(m, d), mujoco.mj_comPos(m, d), mujoco.mj_camlight(m, d)
        mujoco.mj_tendon(m, d), mujoco.mj_transmission(m, d), mujoco.mj_crb(m, d)
        mujoco.mj_collision(m, d), mujoco.mj_fwdPosition(m, d), mujoco.mj_comVel(m, d)
        mujoco.mj_passive(m, d), mujoco.mj_fwdVelocity(m, d), mujoco.mj_subtreeVel(m, d)
        mujoco.mj_fwdActuation(m, d), mujoco.mj_fwdAcceleration(m, d), mujoco.mj_fwdConstraint(m, d)
        mujoco.mj_sensorPos(m, d), mujoco.mj_sensorVel(m, d), mujoco.mj_sensorAcc(m, d)
        mujoco.mj_energyPos(m, d), mujoco.mj_energyVel(m, d), mujoco.mj_inverse(m, d)


@pytest.mark.no_sanitizer
def test_each_function_and_each_way_to_a_field_gives_what_the_bindings_give():
    assert Pair(Everything).play(40) == 0
    add_imported_packages()
    targets = [entry.target for entry in registry.FUNCTIONS.values()]
    names = {one.__name__ for one in targets if module_of(one).startswith("mujoco")}
    used = re.findall(r"\w+", inspect.getsource(Everything) + inspect.getsource(MujocoEnv))
    assert len(names) > 40 and names - set(used) == set()


class Faulty(Ball):
    def __init__(self):
        super().__init__()
        self.fault = np.zeros(1)

    def extra(self):
        if self.fault == 1:
            self.data.qvel[0] = 1e20
        if self.fault == 2:
            self.model.actuator_trntype[0] = 77
        return {}


def test_a_warning_and_an_error_of_mujocos_arrive_as_they_do_in_python():
    pair, heard = Pair(Faulty, 1), []
    pair.play(3)
    pair.set_attr("fault", np.ones(1))
    mujoco.set_mju_user_warning(heard.append)
    try:
        pair.play(40)
    finally:
        mujoco.set_mju_user_warning(None)
    assert len(heard) >= 6 and heard[::2] == heard[1::2] and "unstable" in heard[0]
    assert any("MuJoCo gives" in site.reason for site in pair.engine.supervisor.traps)
    pair.set_attr("fault", np.full(1, 2.0))
    pair.play(1)
    for envs in (pair.ours, pair.theirs):
        with pytest.raises(EnvError, match=r"FatalError in (step|reset): .*transmission type"):
            envs.step(pair.actions())


@pytest.mark.no_sanitizer
def test_a_callback_leaves_steps_to_python_for_as_long_as_it_is_set():
    pair = Pair(Rare, 1)
    mujoco.set_mjcb_control(lambda model, data: data.qfrc_applied.fill(0.5))
    try:
        assert pair.play(24) > 0.6  # the others are checks
    finally:
        mujoco.set_mjcb_control(None)
    assert pair.play(24) < 0.1
