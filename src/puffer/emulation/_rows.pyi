from puffer.emulation.structure import Role, Structure

class Codec:
    def __init__(self, structure: Structure, role: Role) -> None: ...
