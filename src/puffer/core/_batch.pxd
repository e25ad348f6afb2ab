# The batch for Cython: declarations only, so there is no module to import.

cimport numpy as cnp


cdef extern from "batch/batch.h":
    ctypedef struct pf_batch:
        void *observations
        void *final_observations
        void *actions
        float *rewards
        unsigned char *terminals
        unsigned char *truncations
        float *episode_returns
        int *episode_lengths
        unsigned char *masks
        unsigned char *action_masks
        unsigned char *env_resets
        float *episode_metrics


cdef extern from "batch/isa.h":
    int pf_best_isa()


cdef inline void *address(cnp.ndarray array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef inline int point_at(pf_batch *pointers, object batch) except -1:
    """Fill `pointers` from a `Batch`, which the caller keeps alive."""
    pointers.observations = address(batch.observations)
    pointers.final_observations = address(batch.final_observations)
    pointers.actions = address(batch.actions)
    pointers.rewards = <float *>address(batch.rewards)
    pointers.terminals = <unsigned char *>address(batch.terminals)
    pointers.truncations = <unsigned char *>address(batch.truncations)
    pointers.episode_returns = <float *>address(batch.episode_returns)
    pointers.episode_lengths = <int *>address(batch.episode_lengths)
    pointers.masks = <unsigned char *>address(batch.masks)
    pointers.action_masks = <unsigned char *>address(batch.action_masks)
    pointers.env_resets = <unsigned char *>address(batch.env_resets)
    pointers.episode_metrics = <float *>address(batch.episode_metrics)
    return 0
