hetcomm_add_module(tls PACKAGES openssl>=3.0 SOURCES credentials.cpp session.cpp tls.cpp)
