package rediag;

/** A JSON object, written as it is built. */
final class Json {
    private final StringBuilder text = new StringBuilder();

    static Json message(String type) {
        return new Json().put("type", type);
    }

    /** The value is a string, a number, a boolean, null, another object or a collection of those. */
    Json put(String name, Object value) {
        text.append(text.length() == 0 ? "\"" : ",\"").append(name).append("\":");
        write(value);
        return this;
    }

    @Override
    public String toString() {
        return "{" + text + "}";
    }

    private void write(Object value) {
        if (value instanceof String) {
            quote((String) value);
        } else if (value instanceof Iterable) {
            String separator = "";
            text.append('[');
            for (Object element : (Iterable<?>) value) {
                text.append(separator);
                write(element);
                separator = ",";
            }
            text.append(']');
        } else {
            text.append(value);
        }
    }

    private void quote(String value) {
        text.append('"');
        for (char character : value.toCharArray()) {
            if (character < ' ' || character == '"' || character == '\\') {
                text.append(character < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(character));
            } else {
                text.append(character);
            }
        }
        text.append('"');
    }
}
