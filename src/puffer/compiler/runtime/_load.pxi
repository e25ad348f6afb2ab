# From Python's objects to cells.
#
# An object that the script or several envs can reach is copied once, is pinned, and is watched. An
# env's own goes in its heap, unless nothing changes it: then all the envs with an equal one share a
# pinned copy. The elements of arrays stay in NumPy's memory.

cdef Py_ssize_t MOST_MERGED_BYTES = 1 << 16  # of an array; hashing a larger one would slow each trap
cdef int MOST_DEPTH = 400


cdef class Twin:
    """What ties an env's heap to its Python objects."""

    cdef list origins  # by the number in an object's head, less one
    cdef list written  # (form, object) for each of the heap's roots after the first

    def __cinit__(self):
        self.origins, self.written = [], []


cdef class Loader:
    cdef Forms forms
    cdef pc_thread *t
    cdef object shared_ids
    cdef Twin shared, twin
    cdef dict shared_places, places  # by id: (form, address)
    cdef dict owners  # by id: the plan of the views of an array
    cdef dict merged  # bytes that are pinned objects, each under itself
    cdef list pinned, roots
    cdef Py_ssize_t pinned_bytes
    cdef Watches watches
    cdef cnp.ndarray outside
    cdef int depth

    def __init__(self, Forms forms, shared_ids):
        self.forms, self.shared_ids, self.shared = forms, shared_ids, Twin()
        self.shared_places, self.merged, self.pinned = {}, {}, []
        self.outside = np.zeros((len(forms.outside) + 1, 2), np.int64)

    cdef refresh(self):
        """Copy all that is shared again, to the same places."""
        cdef pc_value *cells = <pc_value *>cnp.PyArray_DATA(self.outside)
        cdef Form form
        self.watches, self.depth, self.owners = Watches(), 0, {}
        pc_begin(self.t)
        for value in list(self.shared.origins):
            form, address = self.shared_places[id(value)]
            if form.kind == PC_ARRAY and not has_header(value, <pc_array *><size_t>address):
                raise Misfit("an array outside the env has another shape, or other strings")
            if form.kind == PC_ARRAY:
                self.watches.add_contents(value)
            else:
                self.fill(form, value, <void *><size_t>address, True)
        for i, (holder, reader, choice) in enumerate(self.forms.outside):
            value = reader.read(holder)
            cells[i] = self.field(choice, value, True, reader)
            self.watches.add_field(holder, reader, value, False)

    cdef Twin load(self, root, pc_heap *heap):
        cdef Twin twin = Twin()
        cdef void *roots
        cdef Py_ssize_t shared_before = len(self.shared.origins)
        self.twin, self.places, self.owners, self.roots, self.depth = twin, {}, {}, [], 0
        pc_begin(self.t)
        try:
            first = self.value(self.forms.root, root, False)
            roots = self.allocate(8 + 16 * (1 + len(self.roots)), PC_HAS_CELLS, False)
            pc_at(roots)[0] = first
            for i, address in enumerate(self.roots):
                pc_at(roots)[1 + i] = pc_of_pointer(PC_OBJECT, <void *><size_t>address)
            heap.roots, heap.top = roots, heap.start
            pc_collect(self.t, heap)
        except BaseException:
            for value in self.shared.origins[shared_before:]:  # their copies may be half made
                del self.shared_places[id(value)]
            del self.shared.origins[shared_before:]
            raise
        finally:
            self.twin = self.places = self.roots = None
        return twin

    cdef void *allocate(self, Py_ssize_t size, int shape, bint is_shared) except NULL:
        cdef char *made = self.t.top
        size = max(16, (size + 7) & ~7)
        if size > self.t.end - self.t.top:
            raise Misfit("its state takes more than 256 MB")
        if is_shared:
            memory = bytearray(size)
            self.pinned.append(memory)
            self.pinned_bytes += size + 128
            made, shape = memory, shape | PC_PINNED | PC_READ_ONLY
        else:
            self.t.top += size
            memset(made, 0, size)
        (<pc_head *>made)[0] = pc_head(size, shape)
        return made

    cdef void *merge(self, void *made) except NULL:
        """The pinned object with the same bytes, if all that this one refers to is pinned."""
        cdef pc_head *head = <pc_head *>made
        cdef Py_ssize_t i
        cdef pc_value *cell
        if head.meta & 3 == PC_HAS_CELLS:
            for i in range(pc_count(made)):
                cell = pc_at(made) + i
                if cell.tag & 255 >= PC_TUPLE and not (<pc_head *>cell.p).meta & PC_PINNED:
                    return made
        head.meta = head.meta & 3 | PC_PINNED | PC_READ_ONLY
        cdef bytes own = (<char *>made)[: head.bytes], kept = self.merged.setdefault(own, own)
        if kept is own:
            self.pinned_bytes += head.bytes + 128
        if <char *>made + head.bytes == self.t.top:
            self.t.top = <char *>made
        return <char *>kept

    cdef pc_value field(self, Choice choice, value, bint is_shared, key) except *:
        try:
            return self.value(choice, value, is_shared)
        except Misfit as error:
            error.args = (*error.args, label_of(key))
            raise

    cdef pc_value value(self, Choice choice, value, bint is_shared) except *:
        cdef Form form
        cdef pc_value cell
        cdef int overflow = 0
        cls = type(value)
        for form in choice.forms:
            if form.cls is not cls:
                continue
            if form.kind <= PC_INT_ENUM or form.kind == PC_STR_ENUM:
                if value is form.only or (isinstance(value, np.dtype) and value == form.only):
                    return form.cell
            elif form.kind < PC_STR:
                if form.kind == PC_INT:
                    cell = pc_of_int(form.tag, PyLong_AsLongLongAndOverflow(value, &overflow))
                else:
                    cell = number_cell(form, value)
                if not overflow and (form.only is None or cell.i == form.cell.i):
                    return cell
            elif form.kind < PC_TUPLE:
                if form.only is None or value in form.only:
                    return pc_of_pointer(form.tag, <void *>text_of(value))
            elif self.fits(form, value):
                self.depth += 1
                if self.depth > MOST_DEPTH:
                    raise Misfit(f"its objects are nested more than {MOST_DEPTH} deep")
                cell = pc_of_pointer(form.tag, self.place_of(form, value, is_shared))
                self.depth -= 1
                return cell
        raise Misfit(f"it is {'not set' if value is MISSING else reprlib.repr(value)}")

    cdef bint fits(self, Form form, value) except -1:
        if form.items is not None:
            return form.kind == PC_RECORD or len(value) == len(form.items)
        if form.kind == PC_ARRAY:
            return (
                value.dtype == form.dtype
                and cnp.PyArray_NDIM(value) == len(form.shape)
                and cnp.PyArray_ISALIGNED(value)
                and (cnp.PyArray_IS_C_CONTIGUOUS(value) or not form.is_dense)
                and all([own in (None, size) for own, size in zip(form.shape, value.shape)])
            )
        return form.only is None or value.__code__ is form.only

    cdef void *place_of(self, Form form, value, bint is_shared) except NULL:
        cdef void *made
        cdef Form earlier
        if form.kind <= PC_RECORD:
            return self.tuple_of(form, value, is_shared)
        key = id(value)
        is_shared = is_shared or key in self.shared_ids or key in self.shared_places
        places = self.shared_places if is_shared else self.places
        if key in places:
            earlier, address = places[key][:2]
            if earlier.plan is not form.plan:
                raise Misfit("it is also held elsewhere")
            return <void *><size_t>address
        cdef Twin twin = self.shared if is_shared else self.twin
        if form.kind == PC_ARRAY:
            made = self.array_of(form, value, is_shared)
        elif form.kind == PC_RAW:
            made = self.generator_of(value, is_shared)
        else:
            cells = form.plan.cells if form.kind == PC_OBJECT else 2 if form.kind == PC_LIST else 4
            made = self.allocate(8 + 16 * cells, PC_HAS_CELLS, is_shared)
        places[key] = (form, <size_t>made) if is_shared else (form, <size_t>made, value)
        if is_shared:
            self.number(twin, value, made)
        if form.kind < PC_ARRAY:
            self.fill(form, value, made, is_shared)
        if is_shared or (<pc_head *>made).meta & PC_PINNED:
            return made
        if form.plan.may_merge and form.kind != PC_ARRAY:
            made = self.merge(made)
            places[key] = form, <size_t>made, value
        if not (<pc_head *>made).meta & PC_PINNED:
            self.number(twin, value, made)
            if form.plan.written and form.kind != PC_ARRAY:
                twin.written.append((form, value))
                self.roots.append(<size_t>made)
        return made

    cdef number(self, Twin twin, value, void *made):
        twin.origins.append(value)
        if len(twin.origins) >> (32 - PC_ORIGIN_SHIFT):
            raise Misfit("it holds more than 16 million objects")
        (<pc_head *>made).meta |= len(twin.origins) << PC_ORIGIN_SHIFT

    cdef void *tuple_of(self, Form form, value, bint is_shared) except NULL:
        cdef tuple parts = parts_of(value) if form.cls is not tuple else value
        cdef void *made = self.allocate(8 + 16 * len(parts), PC_HAS_CELLS, False)
        cdef Py_ssize_t i
        if form.items is None:
            require_layout(form.plan, len(parts))
        for i in range(len(parts)):
            choice = form.plan.rest if form.items is None else form.items[i]
            pc_at(made)[i] = self.value(choice, parts[i], is_shared)
        return self.merge(made)

    cdef void *generator_of(self, value, bint is_shared) except NULL:
        state = generators.state_of(value)
        if state is None:
            raise Misfit("it has another bit generator")
        if self.owners.setdefault(id(getattr(value, "bit_generator", value)), value) is not value:
            raise Misfit("it shares its bit generator")
        cdef void *made = self.allocate(8 + len(state), PC_IS_RAW, is_shared)
        memcpy((<pc_raw *>made).data, <char *>state, len(state))
        return made

    cdef void *array_of(self, Form form, cnp.ndarray value, bint is_shared) except NULL:
        cdef int i, dimensions = cnp.PyArray_NDIM(value)
        cdef cnp.ndarray held = value
        owner = owner_of(value)
        if self.owners.setdefault(id(owner), form.plan) is not form.plan:
            raise Misfit("it shares its elements with another array")
        is_foreign = id(owner) in self.shared_ids or id(owner) in self.shared_places
        is_merged = form.plan.may_merge and not (is_shared or is_foreign or is_borrowed(owner))
        is_merged = is_merged and cnp.PyArray_IS_C_CONTIGUOUS(value) and value.nbytes <= MOST_MERGED_BYTES
        if value.dtype.kind in "US":
            held = np.reshape(np.array(list(map(address_of_text, value.flat)), np.uintp), np.shape(value))
        if is_merged or held is not value:
            key = held.tobytes(), np.shape(held), held.dtype
            if key not in self.merged:
                self.merged[key] = held.copy()
                self.pinned_bytes += 2 * held.nbytes + 256
            held = self.merged[key]
        cdef pc_array *made = <pc_array *>self.allocate(
            sizeof(pc_array) + 16 * dimensions, PC_IS_ARRAY, is_shared
        )
        made.data = <char *>cnp.PyArray_DATA(held)
        for i in range(dimensions):
            made.dims[i], made.dims[dimensions + i] = held.shape[i], held.strides[i]
        if is_shared:
            self.watches.add_contents(value)
        if is_foreign or not cnp.PyArray_ISWRITEABLE(value):
            made.head.meta |= PC_READ_ONLY
        return self.merge(made) if is_merged else made

    cdef fill(self, Form form, value, void *made, bint is_shared):
        cdef Field field
        cdef pc_value cell
        if form.kind == PC_OBJECT:
            for field in form.plan.fields:
                if field.is_in_dict:
                    own = dict.get(PyObject_GenericGetDict(value, NULL), field.key, MISSING)
                else:
                    own = read_field(value, field.key)
                cell = self.field(field.choice, own, is_shared, field.key)
                if field.place >= 0:
                    pc_at(made)[field.place] = cell
                if is_shared:
                    self.watches.add_field(value, field.key, own, field.is_in_dict)
        elif form.kind != PC_RAW:
            self.fill_container(form, value, made, is_shared)
            if is_shared:
                self.watches.add_contents(value)

    cdef fill_container(self, Form form, value, void *made, bint is_shared):
        cdef Plan plan = form.plan
        cdef pc_value *cells = pc_at(made)
        cdef PySetObject *members = <PySetObject *>value
        cdef Py_ssize_t i = 0, length = len(value), count = length * (1 + (form.kind == PC_DICT))
        cdef void *index
        if form.kind == PC_SET:
            count = 2 * (members.mask + 1)
        elif plan.layout is not None:
            require_layout(plan, tuple(value) if type(plan.layout) is tuple else length)
        cdef void *storage = self.allocate(8 + 16 * count, PC_HAS_CELLS, is_shared) if count else NULL
        if form.kind == PC_SET:
            for i in range(members.mask + 1):
                pc_at(storage)[2 * i] = pc_of_int(PC_INT, members.table[i].hash)
                if members.table[i].key != NULL and members.table[i].hash != -1:
                    pc_at(storage)[2 * i + 1] = self.value(plan.rest, <object>members.table[i].key, is_shared)
            cells[PC_FILL], cells[PC_FINGER] = pc_of_int(PC_INT, members.fill), pc_of_int(PC_INT, members.finger)
        elif form.kind == PC_DICT:
            for key, item in value.items():
                pc_at(storage)[i] = self.value(plan.keys, key, is_shared)
                choice = plan.items.get(key, plan.rest) if plan.items else plan.rest
                pc_at(storage)[i + 1] = self.value(choice, item, is_shared)
                i += 2
            cells[PC_INDEX] = pc_of_int(PC_MISSING, 0)
            if length > PC_MOST_UNINDEXED:
                index = self.allocate(pc_index_bytes(length), PC_IS_RAW, is_shared)
                pc_fill_index(<pc_raw *>index, storage, length, self.t.known_hashes)
                cells[PC_INDEX] = pc_of_pointer(PC_RAW, self.settled(index, plan, is_shared))
            if form.cls is defaultdict:
                cells[PC_FACTORY] = self.value(plan.factory, value.default_factory, is_shared)
        else:
            for item in value:
                pc_at(storage)[i] = self.value(plan.rest, item, is_shared)
                i += 1
            if form.kind == PC_DEQUE:
                most = value.maxlen
                cells[PC_MAXLEN] = pc_of_int(PC_NONE_TAG, 0) if most is None else pc_of_int(PC_INT, most)
                cells[PC_FIRST] = pc_of_int(PC_INT, 0)
        cells[PC_LENGTH], cells[PC_ITEMS] = pc_of_int(PC_INT, length), pc_of_int(PC_MISSING, 0)
        if count:
            cells[PC_ITEMS] = pc_of_pointer(PC_STORAGE, self.settled(storage, plan, is_shared))

    cdef void *settled(self, void *part, Plan plan, bint is_shared) except NULL:
        return self.merge(part) if plan.may_merge and not is_shared else part


cdef require_layout(Plan plan, layout):
    is_plain = type(layout) is not tuple or all([type(name) is str for name in layout])
    if plan.layout is not None and not (is_plain and plan.layout == layout):
        raise Misfit(f"it {'holds' if type(layout) is tuple else 'has the length'} {reprlib.repr(layout)}")


cdef bint has_header(cnp.ndarray array, pc_array *header) except -1:
    cdef int dimensions = cnp.PyArray_NDIM(array)
    if header.head.bytes != sizeof(pc_array) + 16 * dimensions:
        return False
    if dimensions and memcmp(header.dims, cnp.PyArray_DIMS(array), 8 * dimensions):
        return False
    if array.dtype.kind in "US":
        texts = np.array(list(map(address_of_text, array.flat)), np.uintp).tobytes()
        return texts == header.data[: len(texts)]
    return header.data == cnp.PyArray_DATA(array)
