#include "base/settings.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <random>
#include <regex>

#include "base/bytes.hpp"

using namespace gpumem::internal;
using Catch::Matchers::ContainsSubstring;

namespace {

size_t bytes_from(const char* text) {
  Settings settings;
  settings.set("cache_limit", text);
  return settings.get<Amount>(Setting::cache_limit).of(8 * GiB);
}

}  // namespace

TEST_CASE("sizes are read as people type them", "[settings]") {
  for (const char* text : {"4GiB", "4 gb", "4G", "4g", " 4 GIB\r\n", "\t4096m", "4Gi", "4.0G",
                           "50%", " 50 % ", "4294967296", "4194304 KB"}) {
    CAPTURE(text);
    CHECK(bytes_from(text) == 4 * GiB);
  }
  CHECK(bytes_from("1.5g") == 1536 * MiB);
  CHECK(bytes_from(".5T") == 512 * GiB);
  CHECK(bytes_from("0") == 0);
  CHECK(bytes_from("100%") == 8 * GiB);
  CHECK(bytes_from("None") == SIZE_MAX);
  CHECK(bytes_from(nullptr) == 2 * GiB);
}

TEST_CASE("anything else names the setting and its forms", "[settings]") {
  for (const char* text :
       {"", "G", "-1", "+4G", "1,5g", "1.000", "4 G B", "4GG", "4 000", "1e3", "0x10", "101%",
        "4G%", "nan", "1.2.3g", "\"4G\"", "99999999999999999999", "70000000T"}) {
    CAPTURE(text);
    CHECK_THROWS_WITH(bytes_from(text),
                      ContainsSubstring("cache_limit cannot be") && ContainsSubstring("4GiB"));
  }
  Settings settings;
  CHECK_THROWS_WITH(settings.set("backend", "gpu"), ContainsSubstring("one of cuda host auto"));
  CHECK_THROWS_WITH(settings.set("host_devices", "0"), ContainsSubstring("from 1 to 64"));
  CHECK_THROWS_WITH(settings.set("host_device_memory", "50%"),
                    ContainsSubstring("from 2MiB to 1TiB"));
  CHECK_THROWS_WITH(settings.set("cash_limit", "1"),
                    ContainsSubstring("not a setting") && ContainsSubstring("cache_limit"));
  CHECK_THROWS_WITH(settings.set("backend", "\x1b[2J"), ContainsSubstring("\"?[2J\""));
  CHECK_THROWS_WITH(settings.set("cache_limit", std::string(MiB, '1').c_str()),
                    ContainsSubstring("...\""));
  CHECK(settings.text_of("cache_limit") == "25%");
}

TEST_CASE("a call wins over the environment", "[settings]") {
  const std::vector<std::string> environment{"GPUMEM_CACHE_LIMIT=1g", "gpumem_pending_limit=2G",
                                             "GPUMEM_BACKEND=", "GPUMEM_ROOT=/opt", "PATH=/bin"};
  Settings settings;
  settings.set(" GPUMEM_Cache_Limit", "3 g");
  settings.read_environment(environment);
  CHECK(settings.text_of("cache_limit") == "3GiB");
  CHECK(settings.text_of("pending_limit") == "2GiB");
  CHECK(settings.text_of("backend") == "cuda");
}

TEST_CASE("a switch or a quoted name is not taken for the name of a trace", "[settings]") {
  Settings settings;
  for (const char* off : {"None", "off", "0", " False\r", "no"}) {
    settings.set("trace", off);
    CHECK(settings.trace_path().empty());
  }
  for (const char* mistake : {"1", "ON", "true\r", "yes", "\"run.trace\"", "'none'"})
    CHECK_THROWS_AS(settings.set("trace", mistake), Error);
  settings.set("trace", " It's.trace\r");
  CHECK(settings.trace_path() == "It's.trace");
}

TEST_CASE("fuzzed amounts are accepted exactly when the grammar has them", "[settings]") {
  const std::regex grammar(
      R"([ \t\r\n]*(none|(\d+)[ \t\r\n]*b?|(\d+\.?\d*|\.\d+)[ \t\r\n]*([kmgt]i?b?|%))[ \t\r\n]*)",
      std::regex::icase);
  const std::string tokens[] = {"0",  "1",  "7", "25",   "1024",     ".",   ",", " ",
                                "\t", "\r", "k", "M",    "g",        "T",   "i", "B",
                                "%",  "-",  "e", "none", "\xc2\xa0", {'\0'}};
  std::mt19937_64 random(7);
  int accepted = 0;
  for (int round = 0; round < 100'000; ++round) {
    std::string text;
    for (size_t length = random() % 6; length > 0; --length)
      text += tokens[random() % std::size(tokens)];
    std::smatch parts;
    bool is_valid = std::regex_match(text, parts, grammar);
    long double expected = 0;
    if (is_valid && (parts[2].matched || parts[3].matched)) {
      const char unit = parts[4].matched ? lower_case(parts[4].str())[0] : 'b';
      const long double number = std::stold(parts[2].str() + parts[3].str());
      expected = number *
                 (unit == '%' ? GiB / 100.0L : std::pow(1024.0L, std::string("bkmgt").find(unit)));
      is_valid = unit == '%' ? number <= 100 : expected < kAbsurdBytes;
    }
    const std::optional<Amount> amount = Amount::parse(text);
    CAPTURE(text);
    REQUIRE(amount.has_value() == is_valid);
    if (!amount || amount->is_none()) continue;
    ++accepted;
    REQUIRE(std::abs(amount->of(GiB) - expected) <= 1 + expected * 1e-15L);
    REQUIRE(Amount::parse(amount->text()).value().text() == amount->text());
  }
  CHECK(accepted > 1000);
}

TEST_CASE("only a near miss of a setting is an error in the environment", "[settings]") {
  const auto read = [](const char* variable) {
    const std::vector<std::string> environment{variable};
    Settings().read_environment(environment);
  };
  for (const char* others : {"GPUMEM_ROOT=/opt", "gpumem_gb=16", "GPUMEM_FRACTION=0.9", "GPUMEM_=1",
                             "GPUMEM_PER_NODE=80G", "GPUMEM_TEST_SECONDS=3", "GPUMEM_LIBRARY=x"})
    CHECK_NOTHROW(read(others));
  for (const char* misspelt : {"GPUMEM_MEMORYLIMIT=1g", "GPUMEM_MEMROY_LIMIT=1g", "gpumem_debgu=1",
                               "GPUMEM_BACK_END=host", "GPUMEM_COPY_THREAD=2", "GPUMEM_TRACES=x"})
    CHECK_THROWS_AS(read(misspelt), Error);
}
