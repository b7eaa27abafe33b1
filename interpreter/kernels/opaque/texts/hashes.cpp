// FarmHash's Fingerprint64 and SipHash-2-4. Debian's builds of them would tie the runtime's archive
// and its cross-builds to a library for each target.
#include <array>
#include <bit>
#include <cstring>

#include "interpreter/kernels/opaque/texts/strings.h"

namespace brz::kernels {
namespace {

using Word = uint64_t;
using std::rotl;
using std::rotr;

static_assert(std::endian::native == std::endian::little);

/// A negative position counts from the end.
Word word_at(std::string_view text, int64_t position, size_t bytes = sizeof(Word)) {
  Word word = 0;
  std::memcpy(&word, &text[position < 0 ? position + text.size() : position], bytes);
  return word;
}

constexpr std::array<Word, 3> kPrimes = {0xC3A5C85C97CB3127, 0xB492B66FBE98F273,
                                         0x9AE16A3B2F90404F};

Word folded(Word word) { return word ^ (word >> 47U); }

Word mixed(Word first, Word second, Word factor) {
  return folded((second ^ folded((first ^ second) * factor)) * factor) * factor;
}

/// Of up to 64 bytes, by words from both ends, which may overlap.
Word short_fingerprint(std::string_view text) {
  const Word length = text.size();
  const Word factor = kPrimes[2] + 2 * length;
  if (length == 0) return kPrimes[2];
  if (length < 4) {
    const Word front = word_at(text, 0, 1) + (word_at(text, std::ssize(text) / 2, 1) << 8U);
    const Word back = length + (word_at(text, -1, 1) << 2U);
    return folded((front * kPrimes[2]) ^ (back * kPrimes[0])) * kPrimes[2];
  }
  if (length < 8) return mixed(length + (word_at(text, 0, 4) << 3U), word_at(text, -4, 4), factor);
  if (length <= 16) {
    const Word front = word_at(text, 0) + kPrimes[2];
    const Word back = word_at(text, -8);
    return mixed(rotr(back, 37) * factor + front, (rotr(front, 25) + back) * factor, factor);
  }
  // Gives a sum of four words, and their hash.
  const auto absorb = [&](std::array<Word, 4> words, Word salt) {
    const Word sum = rotr(words[0] + words[1], 43) + rotr(words[2], 30) + words[3];
    return std::pair(sum, mixed(sum, words[0] + rotr(words[1] + salt, 18) + words[2], factor));
  };
  const Word head = word_at(text, 0) * kPrimes[length <= 32 ? 1 : 2];
  const auto [sum, outer] =
      absorb({head, word_at(text, 8), word_at(text, -8) * factor, word_at(text, -16) * kPrimes[2]},
             kPrimes[2]);
  if (length <= 32) return outer;
  return absorb({word_at(text, 16) * factor, word_at(text, 24), (sum + word_at(text, -32)) * factor,
                 (outer + word_at(text, -24)) * factor},
                head)
      .second;
}

/// The state of the fingerprint of a longer text, which takes 64 bytes at a time.
struct FarmState {
  using Lane = std::array<Word, 2>;

  static Lane lane_of(std::string_view half, Word seed, Word other_seed) {
    const Word start = seed + word_at(half, 0);
    const Word sum = start + word_at(half, 8) + word_at(half, 16);
    const Word last = word_at(half, 24);
    return {sum + last, rotr(other_seed + start + last, 21) + rotr(sum, 44) + start};
  }

  void absorb(std::string_view block, Word factor, Word weight) {
    const Word next = (rotr(x + y + low[0] + word_at(block, 8), 37) * factor) ^ (high[1] * weight);
    y = rotr(y + low[1] + word_at(block, 48), 42) * factor + low[0] * weight + word_at(block, 40);
    x = rotr(z + high[0], 33) * factor;
    z = next;
    low = lane_of(block, low[1] * factor, z + high[0]);
    high = lane_of(block.substr(32), x + high[1], y + word_at(block, 16));
  }

  static constexpr Word kSeed = 81;
  Word x = kSeed * kPrimes[2];
  Word y = kSeed * kPrimes[1] + 113;
  Word z = folded(y * kPrimes[2] + 113) * kPrimes[2];
  Lane low{};
  Lane high{};
};

Word fingerprint(std::string_view text) {
  constexpr size_t kBlock = 64;
  if (text.size() <= kBlock) return short_fingerprint(text);
  FarmState state;
  state.x += word_at(text, 0);
  for (size_t at = 0; at + kBlock < text.size(); at += kBlock)
    state.absorb(text.substr(at), kPrimes[1], 1);
  const Word factor = kPrimes[1] + 2 * (state.z & 0xFFU);
  state.high[0] += (text.size() - 1) % kBlock;
  state.low[0] += state.high[0];
  state.high[0] += state.low[0];
  state.absorb(text.substr(text.size() - kBlock), factor, 9);
  return mixed(mixed(state.low[0], state.high[0], factor) + folded(state.y) * kPrimes[0] + state.z,
               mixed(state.low[1], state.high[1], factor) + state.x, factor);
}

Word sip_hash(std::string_view text, Word first_key, Word second_key) {
  std::array<Word, 4> v = {first_key ^ 0x736F6D6570736575, second_key ^ 0x646F72616E646F6D,
                           first_key ^ 0x6C7967656E657261, second_key ^ 0x7465646279746573};
  const auto stir = [&](int half_rounds) {
    for (int i = 0; i < half_rounds; ++i) {
      v[0] += v[1];
      v[2] += v[3];
      v = {v[2], rotl(v[1], i % 2 == 0 ? 13 : 17) ^ v[0], rotl(v[0], 32),
           rotl(v[3], i % 2 == 0 ? 16 : 21) ^ v[2]};
    }
  };
  const auto absorb = [&](Word word) {
    v[3] ^= word;
    stir(4);
    v[0] ^= word;
  };
  const Word length = text.size();
  for (; text.size() >= sizeof(Word); text.remove_prefix(sizeof(Word))) absorb(word_at(text, 0));
  absorb((length << 56U) | (text.empty() ? 0 : word_at(text, 0, text.size())));
  v[2] ^= 0xFFU;
  stir(8);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

}  // namespace

Tensor string_hash(const Call& call) {
  const Ints& key = call.node.integers("key");
  Tensor hashes = call.allocate_result();
  Poller poller(call.context);
  for (int64_t i = 0; i < hashes.count(); ++i) {
    const std::string_view text = text_at(call.operand(0), i);
    poller.count(steps_for(text));
    hashes.elements<Word>()[i] = key.empty() ? fingerprint(text) : sip_hash(text, key[0], key[1]);
  }
  return hashes;
}

}  // namespace brz::kernels
