package com.example.shop;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The keys, and the node that serves each. Node 0 is the seed. */
public final class Catalog {
    final List<String> keys = new ArrayList<>();
    final List<String> nodes = new ArrayList<>();
    private final Map<String, Integer> nodeOfKey = new HashMap<>();

    /** Asks the seed for each key: it either answers or names the owner. */
    public Catalog() throws IOException {
        nodes.add(Settings.HOST + ":" + Settings.PORT);
        try (Socket seed = new Socket(Settings.HOST, Settings.PORT)) {
            BufferedReader replies =
                    new BufferedReader(new InputStreamReader(seed.getInputStream(), StandardCharsets.UTF_8));
            for (int number = 0; number < 600; number++) {
                String key = "game:" + number;
                seed.getOutputStream().write(("EXISTS " + key + "\r\n").getBytes(StandardCharsets.UTF_8));
                String reply = replies.readLine();
                add(key, reply.startsWith("-MOVED") ? reply.split(" ")[2] : nodes.get(0));
            }
        }
    }

    public String addressOf(String key) {
        return nodes.get(nodeOf(key));
    }

    int nodeOf(String key) {
        return nodeOfKey.get(key);
    }

    private void add(String key, String node) {
        if (!nodes.contains(node)) {
            nodes.add(node);
        }
        keys.add(key);
        nodeOfKey.put(key, nodes.indexOf(node));
    }
}
