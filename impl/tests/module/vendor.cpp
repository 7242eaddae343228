// Stands in for a vendor's library that is there at build time and missing at run time.
extern "C" __attribute__((visibility("default"))) int hetcomm_sample_vendor() { return 0; }
