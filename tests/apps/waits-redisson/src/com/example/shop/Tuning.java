package com.example.shop;

import org.redisson.config.SingleServerConfig;

/** The tests of the fixes replace this class. */
final class Tuning {
    private Tuning() {}

    static void apply(SingleServerConfig serverConfig) {}
}
