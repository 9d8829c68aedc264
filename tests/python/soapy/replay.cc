// A SoapySDR module for the tests. It replays a file, with the faults that real drivers have.
//
// Arguments: file and format; stamps=1 for a radio that counts time; gaps=START:LENGTH/... in
// samples; fail=SAMPLE, where the radio is unplugged once; after=FILE, for which it waits; log=FILE
// for the settings that it is given.

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Formats.hpp>
#include <SoapySDR/Registry.hpp>
#include <chrono>
#include <cmath>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
using Names = std::vector<std::string>;
using SoapySDR::Kwargs;

// These outlive a radio that is unplugged.
size_t position = 0;
bool has_failed = false;
int refusals = 0;

class Replay : public SoapySDR::Device
{
public:
    explicit Replay(const Kwargs& arguments) : given(arguments), file(given["file"])
    {
        if (!file || refusals-- > 0)
            throw std::runtime_error("the radio is not plugged in");
        std::istringstream list(given["gaps"]);
        char mark;
        for (size_t start, length; list >> start >> mark >> length; list >> mark)
            gaps[start] = length;
    }

    ~Replay() override { note("closed"); }

    std::string getHardwareKey() const override { return "Replay"; }
    size_t getNumChannels(int) const override { return 1; }

    // Like real hardware, it has only some rates and frequencies.
    void setSampleRate(int, size_t, double wanted) override
    {
        if (wanted > 20e6)
            throw std::runtime_error("the converter is too slow");
        rate = 16e3 * std::round(wanted / 16e3);
    }
    double getSampleRate(int, size_t) const override { return rate; }
    void setFrequency(int, size_t, double wanted, const Kwargs&) override
    {
        frequency = 1e3 * std::round(wanted / 1e3);
    }
    double getFrequency(int, size_t) const override { return frequency; }
    bool hasFrequencyCorrection(int, size_t) const override { return given.count("corrects"); }
    void setFrequencyCorrection(int, size_t, double ppm) override { note("ppm", ppm); }

    void setGain(int, size_t, double decibels) override { gain = std::min(decibels, 40.0); }
    double getGain(int, size_t) const override { return gain; }
    Names listGains(int, size_t) const override { return { "LNA", "VGA" }; }
    void setGain(int, size_t, const std::string& name, double x) override { note(name, x); }
    Names listAntennas(int, size_t) const override { return { "RX", "Loop" }; }
    void setAntenna(int, size_t, const std::string& name) override { antenna = name; }
    std::string getAntenna(int, size_t) const override { return antenna; }

    Names getStreamFormats(int, size_t) const override { return { "CF32", given.at("format") }; }
    std::string getNativeStreamFormat(int, size_t, double&) const override
    {
        return given.at("format");
    }
    SoapySDR::Stream* setupStream(int, const std::string& format, const std::vector<size_t>&,
                                  const Kwargs&) override
    {
        note(format);
        size = SoapySDR::formatToSize(format);
        start = Clock::now() - duration(position);
        return reinterpret_cast<SoapySDR::Stream*>(this);
    }

    int readStream(SoapySDR::Stream*, void* const* buffers, size_t room, int& flags,
                   long long& time, long) override
    {
        if (given.count("after") && !std::ifstream(given["after"])) {
            start = Clock::now();
            return SOAPY_SDR_TIMEOUT;
        }
        if (++reads % 7 == 0)
            return SOAPY_SDR_TIMEOUT;
        if (given.count("fail") && !has_failed && position >= std::stoul(given["fail"])) {
            has_failed = true;
            refusals = 1;
            return SOAPY_SDR_STREAM_ERROR;
        }
        const auto gap = gaps.lower_bound(position);
        if (gap != gaps.end() && gap->first == position) {
            position += gap->second;
            return SOAPY_SDR_OVERFLOW;
        }
        size_t count = std::min(room, reads % 3 ? 1 + reads * 997 % 4096 : 1);
        if (gap != gaps.end())
            count = std::min(count, gap->first - position);
        std::this_thread::sleep_until(start + duration(position + count));
        file.clear();
        file.seekg(position * size).read(static_cast<char*>(buffers[0]), count * size);
        flags = given.count("stamps") ? SOAPY_SDR_HAS_TIME : 0;
        time = duration(position).count() + 1'000'000'000'000'000'000;
        position += file.gcount() / size;
        return file.gcount() ? file.gcount() / size : SOAPY_SDR_TIMEOUT;
    }

private:
    std::chrono::nanoseconds duration(size_t samples) const
    {
        return std::chrono::nanoseconds(std::llround(samples * 1e9 / rate));
    }

    template <typename... Values>
    void note(const Values&... values)
    {
        std::ofstream log(given["log"], std::ios::app);
        ((log << values << ' '), ...);
    }

    Kwargs given;
    std::ifstream file;
    std::map<size_t, size_t> gaps;
    std::string antenna = "RX";
    double rate = 480e3, frequency = 100e6, gain = 0;
    size_t size = 1, reads = 0;
    Clock::time_point start;
};

const SoapySDR::Registry entry(
    "replay",
    [](const Kwargs&) {
        return SoapySDR::KwargsList{ { { "label", "A replay" }, { "serial", "7" } } };
    },
    [](const Kwargs& arguments) -> SoapySDR::Device* { return new Replay(arguments); },
    SOAPY_SDR_ABI_VERSION);

} // namespace
