# Stepping a batch, and its infos.


cdef class Reports:
    """The infos that compiled steps gave, still as cells."""

    cdef Forms forms
    cdef pc_reports *parts
    cdef int count
    cdef cnp.ndarray places

    def __dealloc__(self):
        cdef int i
        for i in range(self.count):
            pc_reports_free(self.parts + i)
        free(self.parts)

    def __len__(self):
        return sum([self.parts[i].count for i in range(self.count)])

    def table(self):
        """For each report, in order: its address, its call, its row, and whether it has a last info."""
        cdef pc_report *report
        cdef Py_ssize_t place = 0
        cdef int64_t[:, ::1] table
        if self.places is None:
            table = places = np.empty((len(self), 4), np.int64)
            for i in range(self.count):
                report = self.parts[i].first
                while report != NULL:
                    table[place, 0], table[place, 1], table[place, 2] = <size_t>report, report.call, report.row
                    table[place, 3] = report.infos.final_info.tag != PC_MISSING
                    report, place = report.next, place + 1
            self.places = places[np.lexsort((places[:, 2], places[:, 1]))] if self.count > 1 else places
        return self.places

    def read(self, Py_ssize_t place):
        """A report's row, its info and its last info. One that is empty is None."""
        cdef pc_report *report = <pc_report *><size_t>self.table()[place, 0]
        cdef Unloader unloader = Unloader(self.forms)
        return (
            report.row,
            unloader.whole(report.infos.info) if report.infos.info.tag else None,
            unloader.whole(report.infos.final_info) if report.infos.final_info.tag else None,
        )


cdef class Driver(Machine):
    """A machine whose program has a `step` entry that fills an env's rows of `batch`."""

    cdef pc_driver c
    cdef object batch

    def attach(self, batch, bint has_slots):
        """`has_slots`: the program is for an env of several agents."""
        self.batch, self.c.threads = batch, 1
        point_at(&self.c.batch, batch)
        self.c.step, self.c.envs, self.c.workers = self.entry("step"), self.envs, self.workers
        self.c.num_envs, self.c.info_stride, self.c.is_timed = self.count, 1, True
        self.c.slots = batch.spec.agents if has_slots else 0
        self.c.observation_bytes = batch.observations.nbytes // self.count
        self.c.action_bytes = batch.actions.nbytes // self.count
        self.c.mask_bytes = sum(batch.spec.choices) * batch.spec.agents

    def __dealloc__(self):
        pf_pool_destroy(self.c.pool)

    def use_threads(self, int threads):
        pf_pool_destroy(self.c.pool)
        self.c.threads, self.c.is_timed = min(threads, self.worker_count), False
        self.c.pool = pf_pool_create(self.c.threads) if self.c.threads > 1 else NULL
        if self.c.pool == NULL:
            self.c.threads = 1

    def timing(self):
        """How many steps of the envs were timed, and the least seconds. `use_threads` ends that."""
        return self.c.timed_calls, self.c.least_nanoseconds * 1e-9

    def show_masks(self, bint are_shown):
        for i in range(self.worker_count):
            self.workers[i].row.masks_are_shown = are_shown

    def step(self, Py_ssize_t first, Py_ssize_t last, cnp.ndarray hold):
        """Step some envs, and return whether Python must take the steps of any."""
        cdef bint is_done
        self.c.hold, self.c.info_stride = <unsigned char *>address(hold), 1
        with nogil:
            is_done = pc_step_envs(&self.c, first, last)
        return not is_done

    def for_rollouts(self, int64_t info_stride):
        """The addresses of a pf_step_envs and of its first argument."""
        self.c.hold, self.c.info_stride = NULL, info_stride
        return <size_t>pc_step_envs, <size_t>&self.c

    def take_pending(self):
        """The envs whose step is left to Python, each with its trap or 0."""
        cdef Py_ssize_t i
        cdef list pending = []
        for i in range(self.count):
            if self.envs[i].is_pending:
                pending.append((i, self.envs[i].trap))
                self.envs[i].is_pending, self.envs[i].trap = False, 0
        for i in range(self.worker_count):
            self.workers[i].pending = 0
        return pending

    def take_reports(self):
        """Those since the last call, or None."""
        cdef int i
        for i in range(self.c.threads):
            if self.workers[i].reports.count:
                break
        else:
            return None
        cdef Reports reports = Reports.__new__(Reports)
        reports.forms, reports.parts = self.forms, <pc_reports *>calloc(self.c.threads, sizeof(pc_reports))
        if reports.parts == NULL:
            raise MemoryError()
        reports.count = self.c.threads
        for i in range(self.c.threads):
            reports.parts[i] = self.workers[i].reports
            memset(&self.workers[i].reports, 0, sizeof(pc_reports))
        return reports

    def totals(self, Py_ssize_t i):
        """The return and the length of an env's episode so far."""
        return self.env(i).episode_return, self.env(i).episode_length

    def set_totals(self, Py_ssize_t i, double episode_return, double episode_length):
        self.env(i).episode_return, self.env(i).episode_length = episode_return, episode_length

    def rehearse(self, Py_ssize_t i, times, look):
        """Step an env into the batch, and undo the step. The clocks start at `times`.

        Returns its trap, its image, its reports, and what `look` gave before the undoing.
        """
        cdef double[2] staged_times = times
        cdef pc_env before = self.loaded_env(i)[0]
        cdef pc_reports earlier = self.workers.reports
        cdef int trap
        memset(&self.workers.reports, 0, sizeof(pc_reports))
        self.workers.thread.staged_times = staged_times
        try:
            with nogil:
                trap = pc_try_step(&self.c, i)
            return trap, None if trap else self.image(i), self.take_reports(), look()
        finally:
            self.workers.thread.staged_times = NULL
            pc_undo_all(&self.workers.thread)
            pc_reports_free(&self.workers.reports)
            self.envs[i], self.workers.reports = before, earlier
