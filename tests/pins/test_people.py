"""The JSON of the commands about people, who are scripted in the released database."""

from pins.golden import copy_release, outputs, pin


def test_released_people():
    copy_release()
    found = outputs(
        "people",
        "people --study watching",
        "people results",
        "people results --pool-conditions --keep-inattentive --study solving",
        "people results --person scripted-1",
        "people bonus --max 5",
    )
    pin("people/released", found)
