from puffer.emulation.structure import AgentSpaces, Structure

class Codec:
    def __init__(self, structure: Structure, role: AgentSpaces) -> None: ...
