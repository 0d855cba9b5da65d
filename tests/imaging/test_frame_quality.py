import numpy as np

from warmtrace.imaging.frame_quality import is_blank, is_same_image, is_textureless
from warmtrace.lab.simulate.texture import generate_ground_texture

TEXTURE = generate_ground_texture(np.random.default_rng(0), (512, 640), 8).thermal


def add_noise(image, amplitude):
    noise = np.random.default_rng(1).integers(0, amplitude + 1, image.shape)
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def test_small_person_on_uniform_ground_is_textureless_but_not_blank():
    image = add_noise(np.full((512, 640), 90), 1)
    assert is_blank(image)
    image[100:106, 200:203] += 20
    assert is_textureless(image) and not is_blank(image)


def test_sensor_noise_is_textureless_and_ground_is_not():
    assert is_textureless(add_noise(np.full((512, 640), 5), 8))
    assert not is_textureless(TEXTURE) and not is_blank(TEXTURE)


def test_small_moving_object_makes_images_differ():
    changed = TEXTURE.copy()
    changed[100:106, 200:203] ^= 64
    assert is_same_image(TEXTURE, TEXTURE.copy())
    assert not is_same_image(TEXTURE, changed)
    assert not is_same_image(TEXTURE, add_noise(TEXTURE, 3))
    assert not is_same_image(TEXTURE, TEXTURE[1:])
