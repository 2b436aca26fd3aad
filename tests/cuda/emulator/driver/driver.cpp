// Becomes libcuda.so.1, whose presence tells the worker that the machine has NVIDIA's driver.
extern "C" int cuInit(unsigned /*flags*/) { return 0; }
