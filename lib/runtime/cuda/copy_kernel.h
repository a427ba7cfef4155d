#ifndef FERRULE_RUNTIME_CUDA_COPY_KERNEL_H
#define FERRULE_RUNTIME_CUDA_COPY_KERNEL_H

// PTX for a strided copy. gpu/copy.c describes its parameters.
extern const char fr_cuda_copy_kernel[];

#endif
