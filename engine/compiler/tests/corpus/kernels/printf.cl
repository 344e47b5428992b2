// ir: printf "[  ab|100%%|c  ] %d%% %c %.2f %v2hlx \"??/\\\n"
kernel void test(global uint *out, global const uint *in) {
    if (get_global_id(0) == 3) {
        printf("[%4.2s|%s|%-3s] %d%% %c %.2f %v2hlx \"?\?/\\\n", "abc", "100%", "abc" + 2, (char)-4, 'x', 1.5f, vload2(0, in));
        printf(in[0] ? "%s %s\n" : "\n", in[1] & 1 ? "odd" : "even", in[2] & 1 ? "odd" : "even");
    }
    out[get_global_id(0)] = 1;
}
