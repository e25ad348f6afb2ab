# The part of _binding.pyx for csrc/nn: weights, the MLP and the optimizer.

cdef dict ACTIVATIONS = {"relu": PF_RELU, "tanh": PF_TANH}


cdef class Tensor:
    """Some weights, as C lays them out. `weights` is flat, and includes the padding."""

    cdef pf_tensor c
    cdef Placed owner
    cdef readonly object weights

    def unpadded(self, flat):
        """A view of `weights`, or of an array like it. A layer's weight is [outputs][inputs]."""
        matrix = flat[: self.c.rows * self.c.pitch].reshape(self.c.rows, self.c.pitch)
        matrix = matrix[:, : self.c.columns]
        return matrix.T if self.c.is_transposed else matrix


cdef Tensor tensor_of(Placed owner, pf_tensor c):
    cdef Tensor tensor = Tensor()
    tensor.c, tensor.owner = c, owner
    tensor.weights = owner.view(pf_weights(&c), np.float32, c.size)
    return tensor


cdef int set_normalizer(
    pf_normalizer *normalizer, const float[::1] mean, const float[::1] scale, float clip
) except -1:
    if not mean.shape[0] == scale.shape[0] == normalizer.features:
        raise ValueError("the normaliser must have an entry for each feature")
    pf_normalizer_set(normalizer, &mean[0], &scale[0], clip)
    return 0


cdef class Mlp(Placed):
    """`sizes` has each layer's outputs. The activation follows all but the last.

    With `has_core`, a MinGRU comes before that one.
    """

    cdef pf_mlp c
    cdef int inputs
    cdef bint has_core
    cdef int[::1] sizes
    cdef pf_activation activation

    def __cinit__(
        self, Runtime runtime not None, int inputs, sizes, str activation, bint has_core=False
    ):
        if not 1 <= len(sizes) - 1 <= PF_MAX_HIDDEN_LAYERS:
            raise InvalidValue(
                f"num_layers must be from 1 to {PF_MAX_HIDDEN_LAYERS}, not {len(sizes) - 1}"
            )
        self.inputs, self.sizes = inputs, np.array(sizes, np.intc)
        self.activation, self.has_core = ACTIVATIONS[activation], has_core
        self.place(runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_mlp_init(
            &self.c, self.inputs, &self.sizes[0], self.sizes.shape[0], self.activation,
            self.has_core, self.runtime.threads, arena,
        )

    def layers(self):
        """Each layer's weight and bias. A bias has one row, and any gates are second to last."""
        layers = [
            (tensor_of(self, self.c.layers[i].weight), tensor_of(self, self.c.layers[i].bias))
            for i in range(self.c.hidden_layers + 1)
        ]
        if self.has_core:
            gates = tensor_of(self, self.c.gates.weight), tensor_of(self, self.c.gates.bias)
            layers.insert(-1, gates)
        return layers


cdef class Optimizer(Placed):
    """Adam, over `tensors`. Those that are also in `muon` take Muon's step."""

    cdef pf_optimizer c
    cdef list tensors
    cdef cnp.ndarray slots

    def __cinit__(self, Runtime runtime not None, tensors, muon):
        cdef Tensor tensor
        self.tensors = list(tensors)
        self.slots = np.zeros(len(self.tensors) * sizeof(pf_slot), np.uint8)
        for i, tensor in enumerate(self.tensors):
            if tensor.owner.runtime is not runtime:
                raise ValueError("the tensors must have the optimizer's runtime")
            self.slot(i).tensor = tensor.c
            self.slot(i).uses_muon = tensor in muon
        self.place(runtime)

    cdef pf_slot *slot(self, int index) noexcept:
        return <pf_slot *>address(self.slots) + index

    cdef void init(self, pf_arena *arena) noexcept:
        pf_optimizer_init(
            &self.c, self.slot(0), len(self.tensors), self.runtime.pool, self.runtime.threads,
            self.runtime.isa, arena,
        )

    def arrays(self, Tensor tensor not None):
        """A tensor's moments and last gradient, each in the layout of its `weights`."""
        cdef size_t start = self.slot(self.tensors.index(tensor)).start
        return {
            "gradient": self.view(self.c.gradient + start, np.float32, tensor.c.size),
            "moment1": self.view(self.c.moment1 + start, np.float32, tensor.c.size),
            "moment2": self.view(self.c.moment2 + start, np.float32, tensor.c.size),
        }

    @property
    def steps(self):
        return self.c.steps

    @steps.setter
    def steps(self, value):
        self.c.steps = value
