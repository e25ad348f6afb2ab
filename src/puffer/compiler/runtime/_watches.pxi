# Notices when the script changes something that the compiled envs have a copy of.


cdef enum:
    IN_DICT, IN_GLOBALS, IN_CLASS, IN_OWN_DICT, ATTRIBUTE, SAME_ITEMS, SAME_ENTRIES, SAME_ARRAY
    BY_FUNCTION


cdef struct Watch:
    int kind
    PyObject *holder
    PyObject *key
    PyObject *expected


cdef class Watches:
    cdef Watch *watches
    cdef Py_ssize_t count, capacity
    cdef list kept
    cdef set derived

    def __cinit__(self):
        self.kept, self.derived = [], set()

    def __dealloc__(self):
        free(self.watches)

    cdef add(self, int kind, holder, key, expected):
        cdef void *wider
        if self.count == self.capacity:
            wider = realloc(self.watches, (2 * self.capacity + 64) * sizeof(Watch))
            if wider == NULL:
                raise MemoryError()
            self.watches, self.capacity = <Watch *>wider, 2 * self.capacity + 64
        self.kept.append((holder, key, expected))
        cdef Watch *watch = self.watches + self.count
        watch.kind, watch.holder, watch.key = kind, <PyObject *>holder, <PyObject *>key
        watch.expected = <PyObject *>expected
        if expected is MISSING:
            watch.expected = NULL
        self.count += 1

    cdef add_field(self, holder, key, value, bint is_in_dict):
        """`key` is a name or a reader, which has just given `value`."""
        kind = type(key)
        if is_in_dict:
            self.add(IN_OWN_DICT, holder, key, value)
        elif kind is Global:
            self.add(IN_GLOBALS, holder, sys.intern(key.name), value)
        elif kind is ClassAttribute and key.after is None:
            self.add(IN_CLASS, holder, sys.intern(key.name), value)
        elif kind is ClassAttribute:
            for base in holder.__mro__[holder.__mro__.index(key.after) + 1 :]:
                self.add_field(base, ClassAttribute(key.name), ClassAttribute(key.name).read(base), False)
        elif kind is Attribute and type(holder) is ModuleType and key.name in vars(holder):
            self.add(IN_DICT, vars(holder), sys.intern(key.name), value)
        elif kind is Attribute and value is not MISSING:
            self.add(ATTRIBUTE, holder, sys.intern(key.name), value)
        elif kind is Cell and value is not MISSING:
            cell = holder.__closure__[holder.__code__.co_freevars.index(key.name)]
            self.add(ATTRIBUTE, cell, "cell_contents", value)
        elif kind is Derived and key.watch is not None:
            if (id(holder), key.watch) not in self.derived:
                self.derived.add((id(holder), key.watch))
                self.add(BY_FUNCTION, holder, key.watch, key.watch(holder))
        elif kind is not FrozenConstant:
            self.add(BY_FUNCTION, holder, lambda one: (read_field(one, key),), (value,))

    cdef add_contents(self, value):
        if type(value) is list:
            self.add(SAME_ITEMS, value, None, list(value))
        elif isinstance(value, dict) and not isinstance(value, OrderedDict):
            self.add(SAME_ENTRIES, value, None, [part for pair in value.items() for part in pair])
        elif isinstance(value, np.ndarray) and value.dtype.kind in "US":
            self.add(BY_FUNCTION, value, lambda one, data=value.tobytes(): (one.tobytes() == data,), (True,))
        elif isinstance(value, np.ndarray):
            self.add(SAME_ARRAY, value, None, value.view())
        elif not isinstance(value, (tuple, frozenset)):
            self.add(BY_FUNCTION, value, _contents, _contents(value))

    cdef bint hold(self) except -1:
        cdef Watch *watch
        cdef PyObject *found
        cdef Py_ssize_t i
        for i in range(self.count):
            watch = self.watches + i
            if watch.kind == IN_CLASS:
                found = _PyType_Lookup(<PyTypeObject *>watch.holder, <object>watch.key)
            elif watch.kind <= IN_GLOBALS:
                found = PyDict_GetItem(<object>watch.holder, <object>watch.key)
                if found == NULL and watch.kind == IN_GLOBALS:
                    found = PyDict_GetItem(builtin_names, <object>watch.key)
            elif watch.kind == IN_OWN_DICT:
                found = PyDict_GetItem(PyObject_GenericGetDict(<object>watch.holder, NULL), <object>watch.key)
            elif is_unchanged(watch.kind, <object>watch.holder, <object>watch.key, <object>watch.expected):
                continue
            else:
                return False
            if found != watch.expected:
                return False
        return True


def _contents(value):
    return (*value, *value.values()) if isinstance(value, dict) else tuple(value)


cdef bint is_unchanged(int kind, holder, key, expected) except -1:
    cdef Py_ssize_t position = 0, i = 0
    cdef PyObject *entry[2]
    if kind == ATTRIBUTE:
        now = getattr(holder, key, MISSING)  # a C struct's number is a new object each time
        return now is expected or (type(now) is type(expected) in (int, float) and same_bits(now, expected))
    if kind == SAME_ENTRIES:
        if 2 * len(holder) != len(expected):
            return False
        while PyDict_Next(holder, &position, entry, entry + 1):
            if memcmp(entry, PySequence_Fast_ITEMS(expected) + i, sizeof(entry)):
                return False
            i += 2
        return True
    if kind == SAME_ARRAY:
        return (
            cnp.PyArray_DATA(holder) == cnp.PyArray_DATA(expected)
            and cnp.PyArray_SAMESHAPE(holder, expected)
            and cnp.PyArray_TYPE(holder) == cnp.PyArray_TYPE(expected)
        )
    now = holder if kind == SAME_ITEMS else key(holder)
    i = len(now)
    return i == len(expected) and not (
        i and memcmp(PySequence_Fast_ITEMS(now), PySequence_Fast_ITEMS(expected), i * sizeof(void *))
    )
