// The interface between the C++ block and the Rust core. src/abi.rs mirrors it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gr::clradio::abi {

constexpr uint32_t version = 2;

enum class kind : uint32_t { nothing, flag, integer, natural, number, text, numbers, list, pair };

// It borrows its data: UTF-8, pairs of doubles, or further values.
struct value {
    kind type;
    uint64_t bits;
    double real, imaginary;
    const void* data;
    size_t count;
};

// Takes a value that lasts only for the call.
struct reply {
    void* context;
    void (*take)(void* context, const value* result);
};

// After a failure, the reply has the message.
enum class status : uint32_t { ok, invalid, failed };

// What a block's thread waits for.
enum class listen : uint8_t { inputs, outputs, briefly, ended };

// A block's thread waits `briefly` for at most this time.
struct wait {
    listen what;
    uint32_t microseconds;
};

// Another block behind an output. What it has not read is in items of that output.
struct neighbour_state {
    double unread;
    uint64_t progress;
    bool awake, ended;
};

struct window {
    void* data;
    size_t bytes;
    bool done;
};

// How the core reaches a block's rings. Any thread may call, and nothing may throw.
struct host {
    window (*readable)(void* block, size_t port);
    window (*writable)(void* block, size_t port);
    // The core owns each tag that it gets, until drop_tag.
    void (*tags)(void* block, size_t port, size_t items, void* list,
                 void (*add)(void* list, size_t item, void* tag));
    void (*consume)(void* block, size_t port, size_t items, bool notify);
    void (*produce)(void* block, size_t port, size_t items, bool notify);
    void (*pass_tag)(void* block, size_t port, size_t item, const void* tag);
    // The parts are its key, its value and its source.
    void (*make_tag)(void* block, size_t port, size_t item, const value* parts);
    void (*close_input)(void* block, size_t port);
    void (*close_output)(void* block, size_t port);
    neighbour_state (*look_at_neighbour)(void* block, size_t port, size_t index);
    void (*wake_neighbour)(void* block, size_t port, size_t index);
    uint32_t (*tag_policy)(void* block);
    uint64_t (*tag_delay)(void* block, size_t port);
    void (*wake)(void* block);
    void (*publish)(void* block, const value* message);
    // The last call of a run.
    void (*let_go)(void* block);
    bool (*tag_has_key)(const void* tag, const char* key, size_t length);
    void (*tag_value)(const void* tag, reply to);
    void (*drop_tag)(void* tag);
};

struct ring {
    uintptr_t id, group;
    size_t capacity, readers;
    uint64_t tag_delay;
    const char* neighbours;
    // Of an output: its block's output_multiple(), how many neighbours of each kind it has, and the
    // most items that stock blocks would hand to them at once.
    size_t multiple, watched, reached, portion;
};

struct wiring {
    const char* name;
    // Those of the inputs, and then those of the outputs.
    const ring* rings;
    size_t inputs, outputs;
    uint32_t tag_policy;
    bool fresh;
    // Whether its rings may be touched only during its own calls.
    bool lone;
};

struct ports {
    size_t fewest, most;
    const size_t* sizes;
    size_t count;
};

// Its pointers last as long as the member. A message port that it lacks is null.
struct description {
    uint64_t number;
    ports inputs, outputs;
    uint64_t interpolation, decimation;
    // It differs from their ratio where the samples decide.
    double usual_rate;
    const char *message_input, *message_output, *device;
    // Below 0, the default stays.
    int32_t tag_policy;
};

struct numbers {
    const uint64_t* data;
    size_t count;
};

struct member;

struct table {
    uint32_t version;
    // The arguments are a list.
    status (*make)(const char* constructor, const value* arguments, const char* device,
                   member** made, reply to);
    void (*release)(member*);
    description (*describe)(const member*);
    status (*call)(const member*, const char* method, const value* arguments, reply to);
    status (*set_from_tags)(const member*, const char* name, const char* key, reply to);
    void (*obey)(const member*, const value* message);
    void (*failure)(const member*, reply to);
    void (*start)(const member*, const host*, void* block, const wiring*);
    // For a lone block: the items that an input must have for a call.
    size_t (*needs)(const member*, size_t port);
    wait (*serve)(const member*);
    void (*stop)(const member*);
    // These take members' numbers, and reply with text and with a list of texts.
    void (*report)(numbers, reply to);
    void (*failures)(numbers, reply to);
    // The levels are 1 for errors, 2 for warnings and 3 for notes.
    void (*set_logger)(void (*log)(uint32_t level, const char* text));
};

// The library links the core. Python's module gets the one that the package has loaded, since a
// second copy would be a second pool.
const table& core();

} // namespace gr::clradio::abi
