# A program's types, laid out for quick checks. They are a copy, as a later translation widens them.


class Misfit(Exception):
    """Something is not as the program takes for granted. The message says what."""


cdef class Form:
    """One atom."""

    cdef int kind
    cdef uint64_t tag
    cdef object cls
    cdef object only  # a constant, the strings that it may be, or a function's code
    cdef pc_value cell  # of a constant
    cdef list items  # a Choice for each item of a tuple of fixed length
    cdef object dtype
    cdef tuple shape
    cdef bint is_dense
    cdef Plan plan


cdef class Choice:
    """A union. Objects come last, as a huge int is one too."""

    cdef list forms


cdef class Field:
    cdef object key
    cdef Choice choice
    cdef Py_ssize_t place  # -1 if it has no cell
    cdef object constant  # its value, in that case
    cdef bint written, is_in_dict


cdef class Plan:
    """One node."""

    cdef list fields
    cdef dict items
    cdef Choice rest, keys, factory
    cdef object layout
    cdef Py_ssize_t cells
    cdef bint written, may_merge  # equal objects of different envs may become one


cdef class Forms:
    cdef dict by_tag, plans
    cdef object tags
    cdef Choice root
    cdef list outside
    cdef cnp.ndarray known_hashes

    def __init__(self, program):
        self.tags, self.plans = program.tags, {}
        nodes = reachable([program.root, *[one.slot.type for one in program.outside]])
        moved = {
            child
            for node in nodes
            for slot in node.slots()
            if slot.written or node.is_made or (node.written and not node.fields)
            for child in nodes_in(slot.type)
        }
        self.root = self.choice(program.root)
        self.outside = [(one.holder, one.reader, self.choice(one.slot.type)) for one in program.outside]
        self.by_tag = {tag: self.form(atom) for tag, atom in list(self.tags.atoms.items())}
        for node in nodes:
            self.fill(node, node in moved)
        self.known_hashes = np.array([_hash_of(one) for one in self.tags.known], np.int64)
        self.tags = self.plans = None

    cdef Choice choice(self, type):
        cdef Choice made = Choice()
        made.forms = [self.form(atom) for atom in sorted(type, key=_rank)]
        return made

    cdef Form form(self, atom):
        cdef Form made = Form()
        made.kind, made.tag, made.cls = atom.kind, self.tags.of(atom), atom.cls
        if isinstance(atom, Known):
            made.only = atom.value
            made.cell = pc_of_int(made.tag, int(atom.value) if made.kind == PC_INT_ENUM else 0)
            if made.kind == PC_STR_ENUM:
                made.cell.p = <void *>text_of(atom.value)
        elif isinstance(atom, Scalar):
            made.only = atom.value
            if atom.value is not None:
                made.cell = number_cell(made, atom.value)
        elif isinstance(atom, Text):
            made.only = None if atom.options is None else frozenset(atom.options)
        elif isinstance(atom, Fixed):
            made.items = [self.choice(item) for item in atom.items]
        else:
            made.plan = self.plans.setdefault(atom.node, Plan())
            if isinstance(atom, Array):
                made.dtype, made.shape, made.is_dense = atom.dtype, atom.shape, atom.is_dense
            elif made.cls is FunctionType:
                made.only = atom.key[2]
        return made

    cdef fill(self, node, bint is_moved):
        cdef Plan plan = self.plans.setdefault(node, Plan())
        cdef Field field
        stored = node.stored_fields()
        plan.fields, plan.cells = [], len(stored)
        for key, slot in node.fields.items():
            field = Field()
            field.key, field.choice, field.written = key, self.choice(slot.type), slot.written
            field.place = stored.index(key) if key in stored else -1
            field.constant = None if key in stored else constant_of(slot.type)
            field.is_in_dict = (
                type(key) is str
                and node.key[1].__dictoffset__ != 0
                and type(ClassAttribute(key).read(node.key[1])) is not MemberDescriptorType
            )
            plan.fields.append(field)
        plan.items = {key: self.choice(slot.type) for key, slot in node.items.items()}
        plan.rest, plan.keys = self.choice(node.rest.type), self.choice(node.keys.type)
        plan.factory = self.choice(node.factory.type)
        plan.layout = None if node.layout is MISSING else node.layout
        plan.written = node.written
        plan.may_merge = not (node.written or node.is_compared or is_moved)


def _rank(atom):
    return atom.kind == PC_OBJECT, len(atom.key) == 1


def _hash_of(known):
    return -1 if type(known).__hash__ is None else hash(known)


cdef pc_value number_cell(Form form, value) except *:
    if form.kind >= PC_FLOAT:
        return pc_of_float(form.tag, value)
    if form.kind == PC_UINT64:
        return pc_of_int(form.tag, <int64_t><uint64_t>int(value))
    return pc_of_int(form.tag, value if form.kind == PC_INT else int(value))


cdef const pc_text *text_of(value) except NULL:
    cdef bytes data
    if isinstance(value, str):
        data, own_hash = str.encode(value, "utf-8", "surrogatepass"), str.__hash__(value)
    else:
        data = bytes(value)
        own_hash = hash(data)
    cdef const pc_text *text = pc_intern_text(data, len(data), len(value), own_hash)
    if text == NULL:
        raise Misfit("there are too many different strings")
    return text


cdef const pc_text *intern_ascii(const char *data, int64_t size) noexcept nogil:
    cdef int64_t own_hash = hash_of_bytes(data, size) if size else 0
    return pc_intern_text(data, size, size, -2 if own_hash == -1 else own_hash)


cdef object from_text(const pc_text *text, bint is_str):
    data = text.data[: text.bytes]
    return data.decode("utf-8", "surrogatepass") if is_str else data


def address_of_text(value):
    return <size_t>text_of(value)
