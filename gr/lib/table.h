// The interface between the C++ block and the Rust core.
// clang-format off

#pragma once

// cbindgen has written this file from src/abi.rs. Run the tests with CLRADIO_TEST_UPDATE=1 to renew it.

#include <cstddef>
#include <cstdint>

namespace gr::clradio::abi { struct member; }

namespace gr {
namespace clradio {
namespace abi {

// It changes with any type in this file.
constexpr static const uint32_t version = 7;

// After a failure, the reply has the message.
enum class status : uint32_t {
    ok,
    invalid,
    failed,
};

// The type of a value.
enum class kind : uint32_t {
    nothing,
    flag,
    integer,
    natural,
    number,
    text,
    numbers,
    list,
    pair,
};

// What a block's thread waits for. `Host::wake` ends every wait.
enum class listen : uint8_t {
    // News from a writer of its inputs.
    inputs,
    // News from a reader of its outputs.
    outputs,
    // The latter, for at most the time that comes with it.
    briefly,
    // Nothing: the block has ended.
    ended,
};

// A C string. Only the C++ side makes these, and keeps each valid for the call that gets it.
using text = const char*;

// A PMT's content. It borrows its data: UTF-8, pairs of doubles, or further values.
struct value {
    kind type;
    uint64_t bits;
    double real;
    double imaginary;
    const void *data;
    size_t count;
};

// Takes a value that lasts only for the call.
struct reply {
    void *context;
    void (*take)(void *context, const value *result);
};

// The stream ports on one side of a block, and the names of its message ports there.
struct ports {
    size_t fewest;
    size_t most;
    const size_t *sizes;
    size_t count;
    // The list ends with a null pointer.
    const char *messages[5];
};

// Its pointers last as long as the block's handle.
struct description {
    uint64_t number;
    ports inputs;
    ports outputs;
    uint64_t interpolation;
    uint64_t decimation;
    // It differs from their ratio where the samples decide the count.
    double usual_rate;
    const char *device;
    // Below 0, the default stays.
    int32_t tag_policy;
};

// The unread items of a ring, or its free space.
struct window {
    void *data;
    size_t bytes;
    // Whether a block on that ring has ended.
    bool done;
};

// The C++ block's own data, which the core passes back to it.
using owner = void*;

// Adds a tag to a list. The core owns the tag until `drop_tag`.
using add_tag = void(*)(void *list, size_t item, void *tag);

// Another program's block behind one of our outputs, at one of its inputs.
struct neighbour_state {
    // What it has not consumed there, in items of our output.
    double unread;
    // A sum that grows whenever it gets, takes or gives items.
    uint64_t progress;
    // Whether its thread has begun a turn since it was last woken.
    bool awake;
    // Whether it has ended.
    bool ended;
};

// How the core reaches a block's rings. Any thread may call, and nothing may throw.
struct host {
    window (*readable)(owner, size_t port);
    window (*writable)(owner, size_t port);
    void (*tags)(owner, size_t port, size_t items, void *list, add_tag);
    void (*consume)(owner, size_t port, size_t items, bool notify);
    void (*produce)(owner, size_t port, size_t items, bool notify);
    void (*count)(owner, size_t port, uint64_t items);
    void (*pass_tag)(owner, size_t port, size_t item, const void *tag);
    // The parts are the tag's key, its value and its source.
    void (*make_tag)(owner, size_t port, size_t item, const value *parts);
    void (*close_input)(owner, size_t port);
    void (*close_output)(owner, size_t port);
    neighbour_state (*look_at_neighbour)(owner, size_t port, size_t index);
    void (*wake_neighbour)(owner, size_t port, size_t index);
    uint32_t (*tag_policy)(owner);
    uint64_t (*tag_delay)(owner, size_t port);
    void (*wake)(owner);
    // The parts are the output's name and the message.
    void (*publish)(owner, const value *parts);
    // The last call of a run.
    void (*release_rings)(owner);
    bool (*tag_has_key)(const void *tag, const char *key, size_t length);
    void (*tag_value)(const void *tag, reply);
    void (*drop_tag)(void *tag);
};

// The fields are those of `region::Ring`.
struct ring {
    size_t id;
    size_t group;
    size_t capacity;
    size_t readers;
    uint64_t tag_delay;
    text neighbours;
    size_t multiple;
    size_t watched;
    size_t reached;
    size_t portion;
};

// A block's place in its flowgraph, as in `region::Wiring`.
struct wiring {
    text name;
    // The inputs' rings, and then the outputs'.
    const ring *rings;
    size_t inputs;
    size_t outputs;
    uint32_t tag_policy;
    bool fresh;
    // Whether its rings may be touched only during its own calls.
    bool standalone;
    bool subscribed;
};

// A block's thread waits `briefly` for at most this time.
struct wait {
    listen what;
    uint32_t microseconds;
};

// The numbers of some blocks. They are valid for the call that gets them.
struct numbers {
    const uint64_t *data;
    size_t count;
};

// The levels are 1 for errors, 2 for warnings and 3 for notes.
using logger = void(*)(uint32_t level, const char *text);

// The core, as the C++ block calls it.
struct table {
    uint32_t version;
    // The arguments are a list.
    status (*make)(text constructor, const value *arguments, text device, member **made, reply);
    void (*release)(member*);
    description (*describe)(const member*);
    status (*call)(const member*, text method, const value *arguments, reply);
    status (*set_from_tags)(const member*, text name, text key, reply);
    void (*handle_message)(const member*, text port, const value *message);
    void (*failure)(const member*, reply);
    void (*start)(const member*, const host*, owner, const wiring*);
    // For a standalone block, the items that an input must have for a call.
    size_t (*needs)(const member*, size_t port);
    wait (*serve)(const member*);
    void (*stop)(const member*);
    // It replies with a text.
    void (*report)(numbers, reply);
    // It replies with a list of texts.
    void (*failures)(numbers, reply);
    void (*set_logger)(logger);
    // Stops all regions, so that none calls the driver while the process exits.
    void (*halt)();
};

}  // namespace abi
}  // namespace clradio
}  // namespace gr

namespace gr::clradio::abi {
// The library links the core. Python's module gets the one that the package has loaded, since a
// second copy would be a second pool.
const table& core();
}
