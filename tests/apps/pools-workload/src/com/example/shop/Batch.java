package com.example.shop;

/** Reads that are sent together. A node's connection is kept from its first key until close. */
public interface Batch extends AutoCloseable {
    void get(String key);

    void sync();

    @Override
    void close();
}
