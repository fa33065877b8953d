"""Where the Metacognitive Profile Atlas is downloaded from: real models' answers, to analyse."""

from calibtui._tasks.benchmarks import Benchmark, RemoteFile, on_github

_REPOSITORY = "synthiumjp/metacognitive-profile-atlas"
_COMMIT = "ca3118061d1e1811cae2358cbee68056133985b3"
# By the number in each file's name. 19 is a copy of 18.
_CHECKSUMS = {
    0: "73e9150af30aca65d2a5ab7bf82bb6824ff9badc18b213ab0a8dd18d0d620ffb",
    1: "66bd8de8ffc760e971184a4531acefbe7f51789b537e4467d27efcc03789a5cb",
    2: "65da45c261bb64db0ac64f5c3224da565163039bba5aea591dc9ae7d5583bdac",
    3: "581600974e586220355f6c9373a6a87b4af2cd7667cd618947a0d9ba2574f63e",
    4: "50cf220b28e493b670fef13dec6e504d38bea4eb08ca8b0795c0d30b5b606c51",
    5: "7f97db20e75cf0e9f32f15b2d7a72092e62b6474ad673d406fa20bcbf9fa2eb0",
    6: "fb63007a40f2f713a19e4b35653781b278c994dd7f7a08fdd19e9338b4cff94d",
    7: "0a38fc1d41d3d1b1f52fb4e3b1bf5dda58524037a61dd171a3045c8a00ad5d4a",
    8: "2151a077a9206a27c6c9ef4840539114432a15944e73dca96ca0c38f7cd270ba",
    9: "71ee58cc803f354bcaa50d8879cb8dff1a5b499ace22f13f22f301855a8ef790",
    10: "d427f4a10248c41ee17efd2fc275abc3b5ade101dca74047d0d263b2b7562e66",
    11: "16bcc8665231ad77c32d3e66473046643f5dfd4449ca9d3d178d41f11c8f1ba6",
    12: "debe261b5681fb52c031f860e461cf83bf234fa145ab2f942b24a45708e9e23d",
    13: "1664be8e159abeacde7750c5b78c9456f58171c4365281b6fb973a6065e3488c",
    14: "678d666450f659500921668bb927ed92be24277640b3d5d37c0d523e01f407d8",
    15: "086beb5dbd2063fce16af634345947d804ac87357a10ed67375aada72a55560e",
    16: "5dc1d7815dd5314cd78e87b515610277e3b15062a87a5e5fca786f4a96534814",
    17: "3aebf1aab02d58fb85f3f09ae2a4da14f639a2eb948518dd6614860ed206c79b",
    18: "46ae4575e5c04d45567f804d817c86a3daea4374ea7c1b91ce55e9def076894b",
    20: "8d12ffaead25cf8b49cf8313d6146cf7fc9ca4aac5197c7f56126d10a2cc22e6",
    21: "9fa456b67768a3d55ee0e8a063bcd4946e3d3ec6b0f806947b415a4b0810b5ed",
    22: "ae8ac554b07f87d2716c20cdf84d35f37943e99e88398ca53977f01a5aa87b56",
    23: "4759482d65efb1c0ee381a1ed8b15f4b09939b5375d67454fb7ab742945e370a",
    24: "219a7620cef2aad1f4ff21913977d1608f4ff0462e34527f4e9d3874f04a4784",
    25: "1f1d2217d4e5f0738cb1fd5bd0de8b52546d2f10b7a8bf5cfc3aff7fac211dc5",
    26: "9bd876170b9dc7b2b5440859015c86dad96016e6534b90ea01514cacdbd025b0",
    27: "fe7dec4538bc2e575adb285dcf15c8b66eefdc337faabe0c794d34eeca710236",
    28: "68d3e95c6275f27eb7407017d985876af8b9a707518572c032fdd7dd4b1ac969",
    29: "a6c6c592d1578b4b72c69f943d09a3f227847cd01dce73ec6a26b06aefface1f",
    30: "83dbb999a2c52d89b9d0da0ddcc64feda901326b077448e695636ccda4025322",
    31: "fbe9584dce2715d11fde30348b4a269e90329e91197c86fe6ed547afec671ee4",
    32: "938f1701e99b828e24965a165d23effd94b5168b8522e4e84f6147da946af0d3",
    33: "e700597f01f1f20ddbea000bad6e93591a1fb0b1afa91a21e319d3eb67c071dc",
}


def _file(number: int) -> RemoteFile:
    path = f"data/raw/metacognitive_profile_results{f'%20({number})' if number else ''}.csv"
    url = on_github(_REPOSITORY, _COMMIT, path)
    return RemoteFile(f"atlas-{number}.csv", url, _CHECKSUMS[number])


ATLAS = Benchmark(
    name="atlas",
    title="The Metacognitive Profile Atlas",
    kind="question",
    size="33 models' confidence on 1,500 MMLU questions, 8 MB",
    licence="CC BY 4.0",
    credit="Cacioli 2026",
    homepage=f"https://github.com/{_REPOSITORY}",
    version=_COMMIT[:7],
    files=tuple(map(_file, _CHECKSUMS)),
    path=".",
)
