"""A task format: a .cards file, with `question :: answer` on each line."""

from calibtui.extend import InputError, Task, TaskFile


class Flashcards:
    name = "flashcards"

    def recognises(self, file: TaskFile) -> bool:
        return file.path.suffix == ".cards"

    def load(self, file: TaskFile) -> list[Task]:
        tasks = []
        for number, line in enumerate(file.text.splitlines(), 1):
            question, _, answer = (part.strip() for part in line.partition("::"))
            if question and answer:
                card = {"title": question, "prompt": question, "answer": answer, "matching": "text"}
                tasks.append(Task(set=file.set_name, id=f"card-{number}", kind="question", **card))
            elif line.strip():
                where = f"{file.path}, line {number}"
                raise InputError(f"{where} is not a card", "Write it as `question :: answer`.")
        return tasks


FORMAT = Flashcards()
