// Written by fit.py. Each polynomial has the least worst relative error in the function that it
// serves, by the Remez exchange. The errors are those before the coefficients are rounded.

// expm1(v) = v + v^2 P(v), for v in [-0.347, 0.347]. Relative error 2^-26.2.
HELPER float expm1_polynomial(float v) {
    float p = 0x1.6bebe8p-10f;
    p = fma(p, v, 0x1.122816p-7f);
    p = fma(p, v, 0x1.555674p-5f);
    p = fma(p, v, 0x1.5554bp-3f);
    return fma(p, v, 0x1.fffffep-2f);
}

// expm1(v) = v + v^2 P(v), for v in [-0.347, 0.347]. Relative error 2^-55.6.
HELPER double expm1_polynomial(double v) {
    double p = 0x1.ae6bd2a4ce8c7p-26;
    p = fma(p, v, 0x1.28a24c9c9b999p-22);
    p = fma(p, v, 0x1.71de884a5294cp-19);
    p = fma(p, v, 0x1.a019a7079b0adp-16);
    p = fma(p, v, 0x1.a01a0174d2f09p-13);
    p = fma(p, v, 0x1.6c16c17efbfd3p-10);
    p = fma(p, v, 0x1.11111111190bbp-7);
    p = fma(p, v, 0x1.5555555552244p-5);
    p = fma(p, v, 0x1.5555555555539p-3);
    return fma(p, v, 0x1.0000000000005p-1);
}

// log1p(v) = v + v^2 P(v), for v in [-0.293, 0.4143]. Relative error 2^-25.0.
HELPER float log1p_polynomial(float v) {
    float p = 0x1.65db76p-4f;
    p = fma(p, v, -0x1.250f9ep-3f);
    p = fma(p, v, 0x1.318698p-3f);
    p = fma(p, v, -0x1.535be6p-3f);
    p = fma(p, v, 0x1.98d282p-3f);
    p = fma(p, v, -0x1.0004ap-2f);
    p = fma(p, v, 0x1.5556f4p-2f);
    return fma(p, v, -0x1.fffffap-2f);
}

// 2 atanh(x) = 2 x + 2/3 x^3 + x^5 P(v), v = x^2, for v in [0, 0.02944]. Relative error 2^-29.2.
HELPER float atanh_polynomial(float v) {
    float p = 0x1.2f53b4p-2f;
    return fma(p, v, 0x1.997b44p-2f);
}

// 2 atanh(x) = 2 x + 2/3 x^3 + x^5 P(v), v = x^2, for v in [0, 0.02944]. Relative error 2^-66.3.
HELPER double atanh_polynomial(double v) {
    double p = 0x1.0e40cf4ca7a03p-3;
    p = fma(p, v, 0x1.0f801f44c0388p-3);
    p = fma(p, v, 0x1.3b1ee9a2d6d9ap-3);
    p = fma(p, v, 0x1.745ce9f152ea0p-3);
    p = fma(p, v, 0x1.c71c722d3bc0fp-3);
    p = fma(p, v, 0x1.2492492457f59p-2);
    return fma(p, v, 0x1.9999999999b2fp-2);
}

// sin(x) = x + x^3 P(v), v = x^2, for v in [0, 0.63]. Relative error 2^-27.9.
HELPER float sin_polynomial(float v) {
    float p = -0x1.991ea2p-13f;
    p = fma(p, v, 0x1.1106cep-7f);
    return fma(p, v, -0x1.555544p-3f);
}

// sin(x) = x + x^3 P(v), v = x^2, for v in [0, 0.63]. Relative error 2^-57.7.
HELPER double sin_polynomial(double v) {
    double p = 0x1.5d7c4da263e11p-33;
    p = fma(p, v, -0x1.ae5e1880dadc7p-26);
    p = fma(p, v, 0x1.71de35153c2fep-19);
    p = fma(p, v, -0x1.a01a019ba103bp-13);
    p = fma(p, v, 0x1.111111110f4fep-7);
    return fma(p, v, -0x1.5555555555547p-3);
}

// cos(x) = 1 - x^2 / 2 + x^4 P(v), v = x^2, for v in [0, 0.63]. Relative error 2^-32.9.
HELPER float cos_polynomial(float v) {
    float p = 0x1.99c99p-16f;
    p = fma(p, v, -0x1.6c0bbep-10f);
    return fma(p, v, 0x1.55554ap-5f);
}

// cos(x) = 1 - x^2 / 2 + x^4 P(v), v = x^2, for v in [0, 0.63]. Relative error 2^-63.7.
HELPER double cos_polynomial(double v) {
    double p = -0x1.8f8ee8b53219fp-37;
    p = fma(p, v, 0x1.1ee9ae54e0a06p-29);
    p = fma(p, v, -0x1.27e4f7aebb639p-22);
    p = fma(p, v, 0x1.a01a019c32762p-16);
    p = fma(p, v, -0x1.6c16c16c14c59p-10);
    return fma(p, v, 0x1.5555555555549p-5);
}

// asin(x) = x + x^3 P(v), v = x^2, for v in [0, 0.25]. Relative error 2^-27.6.
HELPER float asin_polynomial(float v) {
    float p = 0x1.596d26p-5f;
    p = fma(p, v, 0x1.8c283ap-6f);
    p = fma(p, v, 0x1.747e4cp-5f);
    p = fma(p, v, 0x1.3301e4p-4f);
    return fma(p, v, 0x1.5555c8p-3f);
}

// asin(x) = x + x^3 P(v), v = x^2, for v in [0, 0.25]. Relative error 2^-55.9.
HELPER double asin_polynomial(double v) {
    double p = 0x1.056c884ec38b7p-5;
    p = fma(p, v, -0x1.09d06c8f57da8p-6);
    p = fma(p, v, 0x1.3ff2d2a3f5854p-6);
    p = fma(p, v, 0x1.abd2381518242p-8);
    p = fma(p, v, 0x1.8ec2a23fa6f3cp-7);
    p = fma(p, v, 0x1.c6fdd08087225p-7);
    p = fma(p, v, 0x1.1c6be0d57497bp-6);
    p = fma(p, v, 0x1.6e89f44f5c11ap-6);
    p = fma(p, v, 0x1.f1c72c3844b63p-6);
    p = fma(p, v, 0x1.6db6db427cdc8p-5);
    p = fma(p, v, 0x1.333333336e7c2p-4);
    return fma(p, v, 0x1.5555555555390p-3);
}

// atan(x) = x + x^3 P(v), v = x^2, for v in [0, 1]. Relative error 2^-25.8.
HELPER float atan_polynomial(float v) {
    float p = 0x1.7ed35cp-9f;
    p = fma(p, v, -0x1.0c2caap-6f);
    p = fma(p, v, 0x1.61fe52p-5f);
    p = fma(p, v, -0x1.3556eap-4f);
    p = fma(p, v, 0x1.b4e142p-4f);
    p = fma(p, v, -0x1.230adep-3f);
    p = fma(p, v, 0x1.9978f4p-3f);
    return fma(p, v, -0x1.5554dcp-2f);
}

// atan(x) = x + x^3 P(v), v = x^2, for v in [0, 1]. Relative error 2^-55.0.
HELPER double atan_polynomial(double v) {
    double p = -0x1.53e490182449ep-16;
    p = fma(p, v, 0x1.d3b981ec78d47p-13);
    p = fma(p, v, -0x1.312953a56eafcp-10);
    p = fma(p, v, 0x1.f96b72d8c676ap-9);
    p = fma(p, v, -0x1.2cf6c34170617p-7);
    p = fma(p, v, 0x1.162bc428560a1p-6);
    p = fma(p, v, -0x1.a72625e7a0ab9p-6);
    p = fma(p, v, 0x1.1715a4cf51cf4p-5);
    p = fma(p, v, -0x1.4f44ff391f449p-5);
    p = fma(p, v, 0x1.7ee3e51c798d1p-5);
    p = fma(p, v, -0x1.ad32b3cdecb48p-5);
    p = fma(p, v, 0x1.e178155136feap-5);
    p = fma(p, v, -0x1.11089ccdcc893p-4);
    p = fma(p, v, 0x1.3b12b2e058687p-4);
    p = fma(p, v, -0x1.745d02300b923p-4);
    p = fma(p, v, 0x1.c71c709e06c20p-4);
    p = fma(p, v, -0x1.2492491fa19dcp-3);
    p = fma(p, v, 0x1.99999999840dfp-3);
    return fma(p, v, -0x1.555555555544cp-2);
}

// sinh(x) = x + x^3 P(v), v = x^2, for v in [0, 1]. Relative error 2^-25.3.
HELPER float sinh_polynomial(float v) {
    float p = 0x1.ab3c62p-13f;
    p = fma(p, v, 0x1.10f77cp-7f);
    return fma(p, v, 0x1.555598p-3f);
}

// sinh(x) = x + x^3 P(v), v = x^2, for v in [0, 1]. Relative error 2^-63.3.
HELPER double sinh_polynomial(double v) {
    double p = 0x1.b4c7588e3d4b9p-41;
    p = fma(p, v, 0x1.611a5624ddb7fp-33);
    p = fma(p, v, 0x1.ae64671b05651p-26);
    p = fma(p, v, 0x1.71de3a465b37cp-19);
    p = fma(p, v, 0x1.a01a01a02899bp-13);
    p = fma(p, v, 0x1.11111111110a6p-7);
    return fma(p, v, 0x1.5555555555556p-3);
}

// cbrt(v) = P(v), for v in [0.25, 2]. Relative error 2^-9.1.
HELPER float cbrt_polynomial(float v) {
    float p = -0x1.1d6ce4p-4f;
    p = fma(p, v, 0x1.8baa1ap-2f);
    p = fma(p, v, -0x1.b0544ep-1f);
    p = fma(p, v, 0x1.21c3c2p+0f);
    return fma(p, v, 0x1.94a7e4p-2f);
}

// cbrt(v) = P(v), for v in [0.25, 2]. Relative error 2^-9.1.
HELPER double cbrt_polynomial(double v) {
    double p = -0x1.1d6ce4e9098ccp-4;
    p = fma(p, v, 0x1.8baa192ec8ecdp-2);
    p = fma(p, v, -0x1.b0544d5b6ea0fp-1);
    p = fma(p, v, 0x1.21c3c1651b9fbp+0);
    return fma(p, v, 0x1.94a7e44075ebfp-2);
}

// erf(x) = x P(v), v = x^2, for v in [0, 1]. Relative error 2^-24.6.
HELPER float erf_polynomial(float v) {
    float p = -0x1.273fb8p-11f;
    p = fma(p, v, 0x1.4246d6p-8f);
    p = fma(p, v, -0x1.b5a35cp-6f);
    p = fma(p, v, 0x1.ce0942p-4f);
    p = fma(p, v, -0x1.812674p-2f);
    return fma(p, v, 0x1.20dd74p+0f);
}

// erfc(v) exp(v^2) = P(v) / Q(v), for v in [0, 10.1]. Relative error 2^-21.7.
HELPER float erfc_numerator(float v) {
    float p = 0x1.5386c8p-4f;
    p = fma(p, v, 0x1.be2774p-2f);
    p = fma(p, v, 0x1.efcb22p-1f);
    return fma(p, v, 0x1p+0f);
}
HELPER float erfc_denominator(float v) {
    float p = -0x1.815d8ep-19f;
    p = fma(p, v, 0x1.2d19eap-3f);
    p = fma(p, v, 0x1.8aa66cp-1f);
    p = fma(p, v, 0x1.cd3dbp+0f);
    p = fma(p, v, 0x1.0c6124p+1f);
    return fma(p, v, 0x1p+0f);
}
