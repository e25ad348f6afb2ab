# From cells back to Python's objects.


cdef class Unloader:
    """With no twin, it makes every object anew, as for an info."""

    cdef dict forms, made  # by tag, and by address
    cdef Twin twin, shared
    cdef list unfilled  # it works through these in turn, as a chain of objects may be long

    def __cinit__(self, Forms forms, Twin twin=None, Twin shared=None):
        self.forms, self.twin, self.shared = forms.by_tag, twin, shared
        self.made, self.unfilled = {}, []

    cdef write_back(self, void *roots):
        for i, (form, value) in enumerate(self.twin.written):
            self.unfilled.append((form, value, <size_t>pc_at(roots)[1 + i].p))
        self.finish()

    cdef object whole(self, pc_value cell):
        value = self.value(cell)
        self.finish()
        return value

    cdef finish(self):
        while self.unfilled:
            form, value, address = self.unfilled.pop()
            self.fill(form, value, <void *><size_t>address)

    cdef object value(self, pc_value cell):
        if cell.tag == PC_FLOAT:
            return cell.d
        if cell.tag == PC_INT:
            return cell.i
        if cell.tag == PC_MISSING:
            return MISSING
        cdef Form form = self.forms[cell.tag]
        if form.kind <= PC_INT_ENUM or form.kind == PC_STR_ENUM:
            return form.only
        if form.kind < PC_FLOAT:
            return form.cls(<uint64_t>cell.i) if form.kind == PC_UINT64 else form.cls(cell.i)
        if form.kind < PC_STR:
            return form.cls(cell.d)
        if form.kind < PC_TUPLE:
            return form.cls(from_text(<pc_text *>cell.p, form.kind < PC_BYTES))
        if form.kind <= PC_RECORD:
            return build(form.cls, [self.value(pc_at(cell.p)[i]) for i in range(pc_count(cell.p))])
        cdef uint32_t meta = (<pc_head *>cell.p).meta
        if meta >> PC_ORIGIN_SHIFT:
            return (self.shared if meta & PC_PINNED else self.twin).origins[(meta >> PC_ORIGIN_SHIFT) - 1]
        address = <size_t>cell.p
        if address not in self.made:
            self.made[address] = self.new(form, cell.p)
        return self.made[address]

    cdef object new(self, Form form, void *held):
        if form.kind == PC_ARRAY:
            return self.array(form.dtype, len(form.shape), <pc_array *>held)
        if form.kind == PC_RAW:
            value = generators.new_generator(form.cls)
        elif form.kind == PC_DEQUE:
            value = deque(maxlen=self.value(pc_at(held)[PC_MAXLEN]))
        elif form.cls is frozenset:
            value = frozenset([None])  # any but the empty one is a new object
            self.fill(form, value, held)
            return value
        else:
            value = object.__new__(form.cls) if form.kind == PC_OBJECT else form.cls()
        self.unfilled.append((form, value, <size_t>held))
        return value

    cdef object array(self, dtype, int dimensions, pc_array *held):
        shape = tuple([held.dims[i] for i in range(dimensions)])
        strides = tuple([held.dims[dimensions + i] for i in range(dimensions)])
        if dtype.kind in "US":
            texts = view_of(held, dimensions, np.dtype(np.uintp), None).ravel().tolist()
            texts = [from_text(<pc_text *><size_t>one, dtype.kind == "U") for one in texts]
            return np.array(texts, dtype).reshape(shape)
        cdef pc_array *base = held.base
        if base == held:
            return view_of(held, dimensions, dtype, None).copy("K")
        if base == NULL:
            return self.view_of_origin(held, dimensions, dtype)
        if <size_t>base not in self.made:
            self.made[<size_t>base] = self.array(dtype, (base.data - <char *>base.dims) // 16, base)
        cdef cnp.ndarray owner = self.made[<size_t>base]
        return view_of(held, dimensions, dtype, owner, <char *>cnp.PyArray_DATA(owner) + (held.data - base.data))

    cdef object view_of_origin(self, pc_array *held, int dimensions, dtype):
        for value in self.twin.origins + self.shared.origins:
            if cnp.PyArray_CheckExact(value):
                low, high = np.lib.array_utils.byte_bounds(value)
                if low <= <size_t>held.data < high:
                    view = view_of(held, dimensions, dtype, value)
                    view.flags.writeable = value.flags.writeable
                    return view
        return view_of(held, dimensions, dtype, None).copy()  # it has no elements

    cdef fill(self, Form form, value, void *held):
        cdef Field field
        cdef Py_ssize_t i
        if form.kind == PC_RAW:
            generators.set_state(value, (<pc_raw *>held).data[: (<pc_head *>held).bytes - 8])
            return
        if form.kind == PC_OBJECT:
            for field in form.plan.fields:
                if not field.written:
                    continue
                own = field.constant if field.place < 0 else self.value(pc_at(held)[field.place])
                if own is MISSING:
                    continue
                if field.is_in_dict:
                    dict.__setitem__(PyObject_GenericGetDict(value, NULL), field.key, own)
                else:
                    PyObject_GenericSetAttr(value, field.key, own)
            return
        cdef pc_value *items = pc_at(pc_storage(held)) if pc_storage(held) != NULL else NULL
        cdef Py_ssize_t length = pc_length(held)
        if form.kind == PC_LIST:
            value[:] = [self.value(items[i]) for i in range(length)]
        elif form.kind == PC_DEQUE:
            value.clear()
            value.extend([self.value(items[pc_deque_place(held, i)]) for i in range(length)])
        elif form.kind == PC_DICT:
            value.clear()
            for i in range(length):
                value[self.value(items[2 * i])] = self.value(items[2 * i + 1])
            if form.cls is defaultdict:
                value.default_factory = self.value(pc_at(held)[PC_FACTORY])
        else:
            length = pc_count(pc_storage(held)) // 2
            keys = [self.value(items[2 * i + 1]) for i in range(length)]
            hashes = [items[2 * i].i for i in range(length)]
            if holds_objects(held):  # they lie anywhere, and Python must place them itself
                hashes, keys, _ = table_of({key for key in keys if key is not MISSING})
            set_table(value, hashes, keys, pc_at(held)[PC_FINGER].i)


cdef bint holds_objects(void *members) noexcept:
    cdef Py_ssize_t i
    for i in range(1, pc_count(pc_storage(members)), 2):
        if pc_at(pc_storage(members))[i].tag & 255 == PC_OBJECT:
            return True
    return False


def table_of(value):
    """The arguments of `set_table` that give a set the table that it has."""
    if not isinstance(value, (set, frozenset)):
        raise TypeError(value)
    cdef PySetObject *members = <PySetObject *>value
    hashes = [members.table[i].hash for i in range(members.mask + 1)]
    keys = [
        MISSING if members.table[i].key == NULL or hashes[i] == -1 else <object>members.table[i].key
        for i in range(members.mask + 1)
    ]
    return hashes, keys, members.finger


cpdef set_table(value, list hashes, list keys, Py_ssize_t finger):
    """Puts each key at a given place, on which the order of iteration depends.

    A free place has the key MISSING and the hash 0, and a deleted one the hash -1.
    """
    cdef Py_ssize_t i, size = len(keys), used = size - sum([key is MISSING for key in keys])
    cdef Py_ssize_t[::1] own = np.array(hashes, np.intp)
    cdef Py_ssize_t free_places = sum([one == 0 and key is MISSING for one, key in zip(hashes, keys, strict=True)])
    if not isinstance(value, (set, frozenset)) or size < PySet_MINSIZE or size & (size - 1) or not free_places:
        raise ValueError("that is not a set's table")
    cdef PySetObject *members = <PySetObject *>value
    cdef setentry *table = members.smalltable
    if size > PySet_MINSIZE:
        table = <setentry *>PyMem_Malloc(size * sizeof(setentry))
        if table == NULL:
            raise MemoryError()
    clear_any_set(value)
    for i in range(size):
        if keys[i] is not MISSING:
            Py_INCREF(keys[i])
            table[i].key, table[i].hash = <PyObject *>keys[i], own[i]
        elif own[i]:
            table[i].key, table[i].hash = set_dummy(), -1
        else:
            table[i].key, table[i].hash = NULL, 0
    members.table, members.mask, members.used = table, size - 1, used
    members.fill, members.finger = size - free_places, finger & PY_SSIZE_T_MAX


cdef cnp.ndarray view_of(pc_array *held, int dimensions, dtype, owner, char *data=NULL):
    """Its elements are not copied. They are at `data`, if that is given."""
    Py_INCREF(dtype)
    cdef cnp.ndarray view = new_from_dtype(
        <PyTypeObject *>np.ndarray, dtype, dimensions, <cnp.npy_intp *>held.dims,
        <cnp.npy_intp *>held.dims + dimensions, data if data != NULL else held.data,
        cnp.NPY_ARRAY_WRITEABLE, NULL,
    )
    if owner is not None:
        cnp.set_array_base(view, owner)
    return view


cdef class Imager(Unloader):
    """Makes plain data of a heap, for comparing. An object is a dict with its class under None."""

    cdef object value(self, pc_value cell):
        cdef int kind = cell.tag & 255
        cdef pc_value *cells
        cdef Py_ssize_t i
        cdef Field field
        if kind < PC_TUPLE:
            return Unloader.value(self, cell)
        cdef Form form = self.forms[cell.tag]
        if kind <= PC_RECORD:
            return (form.cls, *[self.value(pc_at(cell.p)[i]) for i in range(pc_count(cell.p))])
        address = <size_t>cell.p
        if kind == PC_ARRAY:
            dtype = np.dtype(np.uintp) if form.dtype.kind in "US" else form.dtype
            view = view_of(<pc_array *>cell.p, len(form.shape), dtype, None)
            return view.copy() if form.plan.written or view.nbytes <= MOST_MERGED_BYTES else (np.shape(view), view.flat[:256])
        if (<pc_head *>cell.p).meta & PC_PINNED:
            return f"the constant at {address:#x}"
        if address in self.made:
            return f"the object that was met as number {self.made[address]}"
        self.made[address] = len(self.made)
        if kind == PC_RAW:
            return (<pc_raw *>cell.p).data[: (<pc_head *>cell.p).bytes - 8]
        if kind == PC_OBJECT:
            fields = {None: form.cls}
            for field in form.plan.fields:
                if field.place >= 0:
                    fields[label_of(field.key)] = self.value(pc_at(cell.p)[field.place])
            return fields
        count = pc_length(cell.p) * (2 if kind == PC_DICT else 1)
        if kind == PC_SET and holds_objects(cell.p):
            return form.cls, count
        if kind == PC_SET:
            cells = pc_at(pc_storage(cell.p))
            return form.cls, [
                (cells[i].i, self.value(cells[i + 1])) for i in range(0, pc_count(pc_storage(cell.p)), 2)
            ]
        return form.cls, [
            self.value(pc_at(pc_storage(cell.p))[pc_deque_place(cell.p, i) if kind == PC_DEQUE else i])
            for i in range(count)
        ]
